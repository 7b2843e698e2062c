#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/numbers.hpp"

namespace prorata {

inline constexpr char no_delimiter = '\n';  // a line is one cell

enum class TotalRows : std::uint8_t { keep, drop };

// The user's choices for reading a file. Each field but `is_for_fit` is a command-line flag, which errors name.
struct ReadOptions {
  std::optional<char> delimiter{};  // a space stands for any run of spaces and tabs
  std::optional<char> decimal{};
  std::optional<bool> header{};
  std::optional<bool> index_column{};
  std::size_t skip_lines = 0;
  std::vector<std::string> drop{};     // columns, by name or number
  std::vector<std::string> missing{};  // further words that stand for a missing value
  std::optional<double> fill{};
  bool skip_incomplete = false;
  std::size_t expand_to = 4096 * mebibyte;  // the most that a file may grow to when it is unpacked or made dense
  std::optional<std::string> member{};      // of an archive
  std::optional<TotalRows> total_rows{};

  // Columns whose cells are levels and not numbers. None if the command has no such flag, so that no error suggests it.
  std::optional<std::vector<std::string>> categorical{};

  // Row names and totals can be part of a matrix, but are never observations. So for a fit they are left out where
  // there is no doubt about them, and otherwise they only get a warning.
  bool is_for_fit = false;
};

}  // namespace prorata
