#include "compute/coding/checksum.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/invariant.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "compute/kernels/simd/simd.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

// Rows are summed plainly in groups of this size, and the groups with Kahan's compensation.
constexpr std::size_t group_rows = 64;

void fill_with_weights(std::uint64_t seed, RowRange rows, std::vector<Checksums>& weights) {
  constexpr std::uint64_t every_other = 0x0000ffff0000ffff;
  constexpr double to_variance_1 = 1.7320508075688772 / 65536;
  Random random(seed);
  random.skip(rows.first * checksum_count);
  weights.resize(rows.count);
  for (Checksums& row : weights) {
    for (double& weight : row) {
      const std::uint64_t bits = random.next();
      const std::uint64_t pairs = (bits & every_other) + ((bits >> 16) & every_other);
      // The half keeps every weight from being exactly zero.
      weight = (static_cast<std::int32_t>(pairs + (pairs >> 32)) - (2 * 65535.0) + 0.5) * to_variance_1;
    }
  }
}

}  // namespace

ChecksumWeights::ChecksumWeights(Seed seed, std::size_t rows) : seed_(seed) {
  constexpr std::size_t kept_rows_max = std::size_t{1} << 20;
  if (!seed.is_gaussian) {
    if (rows <= kept_rows_max) fill_with_weights(seed.value, {0, rows}, kept_);
    return;
  }
  Random random(seed.value);
  kept_.resize(rows);
  for (Checksums& row : kept_) {
    // Rounding to float hides the last-digit differences between two machines' log and cos.
    for (double& weight : row) weight = static_cast<float>(random.gaussian());
  }
}

std::span<const Checksums> ChecksumWeights::of(RowRange rows, std::vector<Checksums>& buffer) const {
  if (!kept_.empty()) return std::span(kept_).subspan(rows.first, rows.count);
  fill_with_weights(seed_.value, rows, buffer);
  return buffer;
}

WeightedSum::WeightedSum(std::size_t columns)
    : columns_(columns), pending_(checksum_count * columns), total_(pending_), compensation_(pending_) {}

void WeightedSum::add(std::span<const Checksums> weights, const void* rows, Precision precision) {
  for (std::size_t done = 0; done < weights.size();) {
    const std::size_t count = std::min(weights.size() - done, group_rows - pending_rows_);
    simd::add_weighted_rows({weights[done].data(), count, checksum_count}, precision,
                            static_cast<const std::byte*>(rows) + (done * columns_ * size_of(precision)),
                            {pending_.data(), checksum_count, columns_});
    done += count;
    pending_rows_ += count;
    if (pending_rows_ == group_rows) fold_pending();
  }
}

void WeightedSum::add_sums(std::span<const Checksums> sums) {
  for (std::size_t checksum = 0; checksum < checksum_count; ++checksum) {
    for (std::size_t column = 0; column < columns_; ++column)
      pending_[(checksum * columns_) + column] += sums[column][checksum];
  }
  fold_pending();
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

SparseWeightedSum::SparseWeightedSum(std::size_t columns) try : columns_(Bytes::allocate(columns * sizeof(Column))) {
  std::ranges::fill(columns_.span(), std::byte{0});
} catch (const std::bad_alloc&) {
  throw InputError(fmt::format(
      "the checksums of {} columns need more than {}, which this machine cannot give; leave out the empty columns",
      columns, format_bytes(columns * sizeof(Column))));
}

void SparseWeightedSum::add(const Checksums& weights, std::span<const std::uint32_t> columns,
                            std::span<const double> values) {
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Term& term = waiting_[terms_++ % waiting_.size()];
    apply(term);
    term.column = columns_.as<Column>() + columns[i];
    __builtin_prefetch(term.column);
    __builtin_prefetch(&term.column->compensation.back());
    for (std::size_t checksum = 0; checksum < checksum_count; ++checksum)
      term.addends[checksum] = weights[checksum] * values[i];
  }
}

void SparseWeightedSum::apply(const Term& term) {
  if (term.column == nullptr) return;
  Column column = *term.column;
  for (std::size_t checksum = 0; checksum < checksum_count; ++checksum) {
    const double addend = term.addends[checksum] + column.compensation[checksum];
    const double total = column.total[checksum] + addend;
    column.compensation[checksum] = addend - (total - column.total[checksum]);
    column.total[checksum] = total;
  }
  *term.column = column;
}

std::vector<Checksums> SparseWeightedSum::take_sums() {
  for (Term& term : waiting_) apply(std::exchange(term, {}));
  const Bytes columns = std::exchange(columns_, {});
  std::vector<Checksums> sums(columns.size() / sizeof(Column));
  std::ranges::transform(std::span(columns.as<Column>(), sums.size()), sums.begin(), &Column::total);
  return sums;
}

std::vector<Checksums> checksums_of_product(std::span<const Checksums> of_a, const Matrix& x) {
  invariant(of_a.size() == x.rows);
  WeightedSum sum(x.columns);
  sum.add(of_a, x.data.get(), x.precision);
  return sum.sums();
}

std::vector<Checksums> sketch_of(std::span<const Checksums> checksums, std::uint64_t seed) {
  WeightedSum sum(checksum_count);
  std::vector<Checksums> weights;
  for (const RowRange columns : split({0, checksums.size()}, panel_rows(checksum_count))) {
    fill_with_weights(~seed, columns, weights);
    sum.add(checksums.subspan(columns.first, columns.count), weights.data(), Precision::float64);
  }
  return sum.sums();
}

}  // namespace prorata
