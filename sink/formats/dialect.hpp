#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sink/formats/read_options.hpp"
#include "sink/formats/records.hpp"

// Detects the delimiter and the decimal mark. Where the text is ambiguous, these throw InputError.
namespace prorata {

// The delimiter with which the most cells are numbers.
char find_delimiter(std::string_view text, const ReadOptions& options);

// Warns or throws if headerless rows split at commas may each be one number, as "1,5" may. `title` is above them.
void weigh_commas(std::span<const Record> rows, const Record* title, std::vector<std::string>& warnings);

// Warns if rows split at spaces may each be one number, as "1 500" may. That is too unlikely for an error.
void weigh_spaces(std::span<const Record> rows, std::vector<std::string>& warnings);

// The decimal mark, from the first cell in `columns` that is a number with one mark and not with the other.
// It is nullopt if either would do.
std::optional<char> find_decimal(Records rows, char delimiter, std::span<const std::size_t> columns);

}  // namespace prorata
