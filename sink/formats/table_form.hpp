#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sink/formats/read_options.hpp"
#include "sink/formats/records.hpp"

namespace prorata {

// Where the numbers are in delimited text.
struct TableForm {
  std::size_t first_row = 0;  // how many records come before the data
  bool has_header = false;
  std::vector<std::string> names{};    // of every column, all different; one that has none goes by its number
  std::vector<std::size_t> columns{};  // those that hold data
  std::size_t margin = 0;              // blank columns on the left
  std::vector<std::string> warnings{};
  std::set<std::size_t> categorical{};
};

// A cell's text as a name: in UTF-8, and without its quotes.
std::string name_in(const Cell& cell);

// A blank, one of the usual words such as NA, or one of `options.missing`.
bool is_missing(std::string_view cell, const ReadOptions& options);

// Tells titles, the header and an index from the data, by the first records. `comment` is the comment line above them,
// where numpy.savetxt puts names. Throws InputError if the records are ambiguous.
TableForm find_form(std::span<const Record> sample, std::span<const Cell> comment, char delimiter,
                    const ReadOptions& options);

}  // namespace prorata
