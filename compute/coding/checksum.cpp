#include "compute/coding/checksum.hpp"

#include "base/invariant.hpp"
#include "base/random.hpp"

namespace prorata {
namespace {

// Rows are summed plainly in groups of this size, and the groups with Kahan's compensation.
constexpr std::size_t group_rows = 64;

// Adds Count rows at once, so that each sum is loaded and stored once for all of them.
template <std::size_t Count, typename T>
void add_rows(const Checksums* weights, const T* rows, std::size_t columns, double* sums) {
  for (std::size_t checksum = 0; checksum < checksum_count; ++checksum) {
    std::array<double, Count> factors{};
    for (std::size_t row = 0; row < Count; ++row) factors[row] = weights[row][checksum];
    double* out = sums + (checksum * columns);
    for (std::size_t column = 0; column < columns; ++column) {
      double sum = 0;
      for (std::size_t row = 0; row < Count; ++row) sum += factors[row] * rows[(row * columns) + column];
      out[column] += sum;
    }
  }
}

}  // namespace

std::vector<Checksums> checksum_weights(std::uint64_t seed, std::size_t rows) {
  Random random(seed);
  std::vector<Checksums> weights(rows);
  for (Checksums& row : weights) {
    // Rounding to float hides the last-digit differences between two machines' log and cos.
    for (double& weight : row) weight = static_cast<float>(random.gaussian());
  }
  return weights;
}

WeightedSum::WeightedSum(std::size_t columns)
    : columns_(columns), pending_(checksum_count * columns), total_(pending_), compensation_(pending_) {}

void WeightedSum::add(std::span<const Checksums> weights, const void* rows, Precision precision) {
  with_element_type(precision, [&]<typename T> {
    for (std::size_t done = 0; done < weights.size();) {
      const T* next = static_cast<const T*>(rows) + (done * columns_);
      const std::size_t count = weights.size() - done >= 4 ? 4 : 1;
      (count == 4 ? add_rows<4, T> : add_rows<1, T>)(&weights[done], next, columns_, pending_.data());
      done += count;
      pending_rows_ += count;
      if (pending_rows_ >= group_rows) fold_pending();
    }
  });
}

void WeightedSum::fold_pending() {
  for (std::size_t i = 0; i < total_.size(); ++i) {
    const double addend = pending_[i] + compensation_[i];
    const double total = total_[i] + addend;
    compensation_[i] = addend - (total - total_[i]);
    total_[i] = total;
    pending_[i] = 0;
  }
  pending_rows_ = 0;
}

std::vector<Checksums> WeightedSum::sums() const {
  std::vector<Checksums> sums(columns_);
  for (std::size_t i = 0; i < total_.size(); ++i) {
    sums[i % columns_][i / columns_] = total_[i] + (pending_[i] + compensation_[i]);
  }
  return sums;
}

std::vector<Checksums> checksums_of_product(std::span<const Checksums> of_a, const Matrix& x) {
  invariant(of_a.size() == x.rows);
  WeightedSum sum(x.columns);
  sum.add(of_a, x.data.get(), x.precision);
  return sum.sums();
}

}  // namespace prorata
