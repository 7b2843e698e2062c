#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sink/formats/read_options.hpp"
#include "sink/formats/records.hpp"

// What separates cells and marks decimals. Where the text does not tell, these throw InputError.
namespace prorata {

// The one that leaves most cells numbers.
char find_delimiter(std::string_view text, const ReadOptions& options);

// For rows split at commas with no header to confirm it: "1,5" may be one number. `title` is what stands above them.
void weigh_commas(std::span<const Record> rows, const Record* title, std::vector<std::string>& warnings);

// Likewise for spaces, which are far more likely to separate.
void weigh_spaces(std::span<const Record> rows, std::vector<std::string>& warnings);

// By the first cell in `columns` that is a number with one mark and not with the other.
char find_decimal(Records rows, char delimiter, std::span<const std::size_t> columns);

}  // namespace prorata
