#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "sink/formats/array.hpp"

// Rows and columns that a spreadsheet has computed from the others, and that would falsify a fit.
namespace prorata {

// Such as "Total", "Grand total:", "Mean" or "Std".
bool is_summary_label(std::string_view cell);

struct SummaryRow {
  std::size_t row = 0;  // in the matrix
  std::size_t line = 0;
  std::string label{};   // empty if it has none
  bool adds_up = false;  // whether its numbers are the sums or the means of other rows
};

// Which of `labelled`, the rows with a summary label, really seem to be summaries: those that add up, and those at the
// top or the foot of the table. The last row, which is on `last_line`, also counts without a label if it adds up.
std::vector<SummaryRow> find_summary_rows(const Matrix& table, std::vector<SummaryRow> labelled, std::size_t last_line);

// Warns of a column with a summary label, or a last one without a name, that is the sum or the mean of its neighbours.
void warn_of_total_columns(Array& table);

}  // namespace prorata
