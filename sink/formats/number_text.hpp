#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/system/atomic_file.hpp"
#include "prorata/matrix.hpp"

namespace prorata {

// A number as programs and spreadsheets write it, with `decimal` as its decimal mark. Digits may be grouped in
// threes by the other mark, an apostrophe or a space. nan, inf, true and false are numbers too.
std::optional<double> read_number(std::string_view text, char decimal = '.');

inline bool is_number(std::string_view text) { return read_number(text, '.') || read_number(text, ','); }

// Whether `text` is written as a number, but is too large for float64, so that read_number gives none.
bool is_beyond_range(std::string_view text);
inline constexpr std::string_view beyond_range = "a number beyond the range of float64, which ends near 1.8e308";

// Such as "(1.50)" or "1.50-", which read_number refuses because brackets may also mark a standard error. A decimal
// mark is required, since "(1)" and "65-" are common as headings.
bool is_accounting_negative(std::string_view text);

bool is_digits(std::string_view text);  // one or more, and nothing else

// Whether `text` is an integer that had to be rounded to give `value`.
bool is_rounded_integer(std::string_view text, double value);

// The fewest digits that read back exactly. There is always a point or an exponent, so no reader has to guess.
void append_number(std::string& text, double value);

// Writes each element as append_number() does, one row to a line, with `delimiter` between elements.
void write_numbers(AtomicFile& file, const MatrixView& matrix, char delimiter);

}  // namespace prorata
