#pragma once

#include <span>
#include <vector>

#include "compute/kernels/device.hpp"

// The means and variances of a matrix's columns or rows, in one pass and without the cancellation of a plain sum of
// squares. Equal entries give exactly no scatter, and one that is not finite gives a mean that is not.
namespace prorata {

enum class Lines : std::uint8_t { columns, rows };

// Chan, Golub and LeVeque's update.
void merge(Moments& into, const Moments& more);

// Of some dense rows, or of the parts of the columns that are in them.
std::vector<Moments> moments_of(Lines lines, Storage storage, const RowRun& run, std::size_t columns);

// Collects the moments of a matrix that comes a few rows at a time.
class MomentSum {
 public:
  MomentSum(Lines lines, std::size_t columns) : lines_(lines), columns_(columns) {}

  // `found` is moments_of() the rows from `first_row` on.
  void add(std::size_t first_row, std::span<const Moments> found);
  void add_dense(std::size_t first_row, std::span<const double> entries);  // of whole rows
  void add_entry(std::size_t row, std::size_t column, double value);       // of a sparse matrix

  [[nodiscard]] Lines lines() const { return lines_; }
  [[nodiscard]] std::size_t entries() const;  // that were added
  // All entries that were not added count as zeros.
  [[nodiscard]] std::vector<Moments> take(std::size_t rows);

 private:
  Lines lines_;
  std::size_t columns_;
  std::vector<Moments> sums_;
};

}  // namespace prorata
