#include "tests/simulation/liar.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/simulation/chance.hpp"

namespace prorata::test {
namespace {

// A tiny change to an entry may rightly pass the sink's check, yet exceed the error bound that Workload demands. So a
// lie is told only if every entry that it changes is far off.
bool differ_plainly(const Matrix& left, const Matrix& right) {
  if (left.precision != right.precision || left.rows != right.rows || left.columns != right.columns) return false;
  bool differ = false;
  for (std::size_t i = 0; i < left.rows * left.columns; ++i) {
    const auto at = [&](const Matrix& matrix) { return element_at(matrix.view(), i / left.columns, i % left.columns); };
    const double change = std::abs(at(left) - at(right));
    if (change > 0 && change < 0.05) return false;
    differ = differ || change > 0;
  }
  return differ;
}

bool overwrite(const Matrix& block, const Matrix& with) {
  if (!differ_plainly(block, with)) return false;
  std::ranges::copy(bytes_of(with).span(), bytes_of(block).data());
  return true;
}

}  // namespace

void Liar::tamper(const Batch& batch) {
  const Matrix honest = copy_of(any_block(batch).view());
  const std::size_t lie = random_.below(counts_.size());
  if (random_.chance(0.5) && tell(static_cast<Lie>(lie), batch)) {
    ++counts_.at(lie);
    in_partial_sums_ += batch.is_transposed ? 1 : 0;
  }
  earlier_[bytes_of(honest).size()] = honest;
}

bool Liar::tell(Lie lie, const Batch& batch) {
  const Matrix block = any_block(batch);
  if (lie == Lie::zeros) return overwrite(block, zero_matrix(block.precision, block.rows, block.columns));
  if (lie == Lie::stale_block) {
    const auto earlier = earlier_.find(bytes_of(block).size());
    return earlier != earlier_.end() && overwrite(block, earlier->second);
  }
  if (lie == Lie::swapped_blocks) {
    const Matrix other = any_block(batch);
    const Matrix before = copy_of(block.view());
    return overwrite(block, other) && overwrite(other, before);
  }
  const std::size_t row = random_.below(block.rows);
  const std::size_t column = random_.below(block.columns);
  const double error = random_.chance(0.1) ? std::numeric_limits<double>::quiet_NaN() : log_uniform(random_, 1e2, 1e6);
  set_element(block, row, column, element_at(block.view(), row, column) + error);
  return true;
}

// In a transposed product, the partial sum stands for a block.
Matrix Liar::any_block(const Batch& batch) {
  if (batch.is_transposed) return batch.result;
  const std::size_t index = random_.below(batch.blocks.size());
  if (batch.heights.empty()) return rows_of(batch.result, {index * batch.format.rows, batch.format.rows});
  const std::span before = std::span(batch.heights).first(index);
  return rows_of(batch.result, {std::reduce(before.begin(), before.end()), batch.heights[index]});
}

}  // namespace prorata::test
