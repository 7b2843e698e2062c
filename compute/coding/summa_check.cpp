#include "compute/coding/summa_check.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/random.hpp"
#include "compute/coding/check.hpp"

namespace prorata {
namespace {

// C is scaled up by at most 2^12, or the rounding errors of rows that cancel would be scaled up without limit.
constexpr int gain_bits_max = 12;

// A safety factor for the scatter of a norm estimated from a few probes, and for the error of the probes' own products.
constexpr double margin = 4;

// In units of float32's eps: rounding_of_runs is for BLAS's runs of a few hundred similar terms; rounding_of_probing is
// for the probes' products in extended arithmetic, where only rebuilt rows are rounded more than once.
constexpr double rounding_of_runs = 96;
constexpr double rounding_of_probing = 32;

Matrix matrix_within(const Bytes& bytes, std::size_t offset, Precision precision, std::size_t rows) {
  const Bytes part = bytes.slice(offset, rows * probe_count * size_of(precision));
  return {.data = part.share(), .precision = precision, .rows = rows, .columns = probe_count};
}

// An e such that 2^e bounds the Frobenius norm of a matrix with these row exponents.
int exponent_of_whole(std::span<const Exponent> rows) {
  const int largest = std::ranges::max(rows);
  if (largest == all_zero) return 0;
  double sum = 0;
  for (const Exponent exponent : rows) sum += std::ldexp(1.0, 2 * (exponent - largest));
  return largest + static_cast<int>(std::ceil(std::log2(sum) / 2));
}

// Like std::max, but a NaN counts as infinity.
double worse(double error, double other) { return std::isnan(other) ? infinity : std::max(error, other); }

}  // namespace

std::size_t SummaInputs::bytes_for(std::size_t depth, std::size_t columns, Precision precision) {
  return (depth * (sizeof(double) + sizeof(Checksums))) + (columns * probe_count * size_of(precision));
}

SummaInputs SummaInputs::within(const Bytes& bytes, std::size_t depth, std::size_t columns, Precision precision) {
  return {.factors = {bytes.as<double>(), depth},
          .checksums = {bytes.slice(depth * sizeof(double), depth * sizeof(Checksums)).as<Checksums>(), depth},
          .probes = matrix_within(bytes, bytes_for(depth, 0, precision), precision, columns)};
}

std::size_t SummaEvidence::bytes_for(std::size_t rows, std::size_t columns, Precision precision) {
  return (columns * sizeof(Checksums)) + saturating_product({rows, probe_count, size_of(precision)});
}

SummaEvidence SummaEvidence::within(const Bytes& bytes, std::size_t rows, std::size_t columns, Precision precision) {
  return {.checksums = {bytes.as<Checksums>(), columns},
          .probed = matrix_within(bytes, bytes_for(0, columns, precision), precision, rows)};
}

SummaCheck::SummaCheck(MatrixMetadata a, MatrixMetadata b, std::uint64_t seed)
    : a_(std::move(a)), b_(std::move(b)), probes_(b_.columns), shift_(-exponent_of_whole(b_.exponents)) {
  Random random(seed);
  for (std::size_t probe = 0; probe < probe_count; ++probe) {
    double sum = 0;
    for (Probed& row : probes_) sum += std::pow(row[probe] = random.gaussian(), 2);
    // Each probe has norm 1, and is rounded to float so that both precisions hold the same values.
    for (Probed& row : probes_) row[probe] = static_cast<float>(row[probe] / std::sqrt(sum));
  }
}

Matrix SummaCheck::take_probed_b(const Matrix& product) {
  std::vector<Probed> rows(product.rows);
  gather({.matrix = product.view()}, {.rows = {0, rows.size()}, .columns = probe_count}, rows.front().data());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (double& value : rows[row]) value *= factor_of(row);
  }
  ScaledColumns scaled = scale_columns(row_major(rows.front().data(), rows.size(), probe_count), a_.precision);
  column_exponents_ = std::move(scaled.exponents);
  return scaled.matrix;
}

void SummaCheck::take_probed_a(const Matrix& product) {
  expected_.resize(product.rows);
  gather({.matrix = product.view()}, {.rows = {0, expected_.size()}, .columns = probe_count}, expected_.front().data());
  double largest = 0;
  for (Probed& row : expected_) {
    for (std::size_t probe = 0; probe < probe_count; ++probe)
      row[probe] = std::ldexp(row[probe], column_exponents_[probe]);
    largest = std::max(largest, norm_behind(row));
  }
  const auto bits = static_cast<int>(std::clamp(std::floor(-std::log2(2 * largest)), 0.0, real(gain_bits_max)));
  shift_ += bits;
  gain_ = std::ldexp(1.0, bits);
  for (Probed& row : expected_) {
    for (double& value : row) value *= gain_;
  }
}

std::size_t SummaCheck::faint_rows() const {
  if (std::ranges::max(b_.exponents) == all_zero) return 0;
  const double least = gain_ * std::sqrt(std::max(epsilon_of(a_.precision), epsilon_of(b_.precision)));
  std::size_t count = 0;
  for (std::size_t row = 0; row < expected_.size(); ++row) {
    if (a_.exponents[row] != all_zero && norm_behind(expected_[row]) < least) ++count;
  }
  return count;
}

std::size_t SummaCheck::huge_rows() const {
  const int range = with_element_type(a_.precision, []<typename T> { return std::numeric_limits<T>::max_exponent; });
  std::size_t count = 0;
  for (std::size_t row = 0; row < expected_.size(); ++row) {
    // No entry exceeds its row's norm.
    const double bits = std::log2(margin * norm_behind(expected_[row])) + a_.exponents[row] - shift_;
    if (a_.exponents[row] != all_zero && bits >= range) ++count;
  }
  return count;
}

Bytes SummaCheck::inputs() const {
  const std::size_t depth = b_.exponents.size();
  Bytes bytes = Bytes::allocate(SummaInputs::bytes_for(depth, probes_.size(), a_.precision));
  const SummaInputs inputs = SummaInputs::within(bytes, depth, probes_.size(), a_.precision);
  for (std::size_t row = 0; row < depth; ++row) inputs.factors[row] = factor_of(row);
  std::ranges::copy(a_.checksums, inputs.checksums.begin());
  place(inputs.probes, 0, 0, probes_in(a_.precision).view());
  return bytes;
}

bool SummaCheck::accepts(const Layout& layout, HolderId holder, const Bytes& evidence,
                         const std::set<BlockId>& damaged) {
  const std::vector<BlockId> blocks = layout.blocks_of(holder);
  if (blocks.empty()) return true;
  const SummaEvidence shown =
      SummaEvidence::within(evidence, blocks.size() * layout.block_rows, probes_.size(), a_.precision);
  double error = error_of_checksums(shown.checksums);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (damaged.contains(blocks[i])) continue;
    const Matrix probed = rows_of(shown.probed, {.first = i * layout.block_rows, .count = layout.block_rows});
    error = worse(error, error_of_block(layout, blocks[i], probed));
  }
  if (error > threshold()) return false;
  largest_error_ = std::max(largest_error_, error);
  if (checksums_.empty()) checksums_.assign(shown.checksums.begin(), shown.checksums.end());
  return true;
}

std::optional<MatrixMetadata> SummaCheck::metadata() const {
  // The error that was seen is also how far C's parity and checksums are from its data.
  MatrixMetadata metadata{.precision = a_.precision,
                          .columns = columns(),
                          .exponents = a_.exponents,
                          .special_entries = {},
                          .checksum_seed = a_.checksum_seed,
                          .checksums = checksums_,
                          .noise = 2 * margin * largest_error_ / epsilon_of(a_.precision)};
  for (Exponent& exponent : metadata.exponents) {
    if (exponent - shift_ > exponent_max) return std::nullopt;
    exponent =
        exponent == all_zero || exponent - shift_ < -exponent_max ? all_zero : static_cast<Exponent>(exponent - shift_);
  }
  return metadata;
}

Matrix SummaCheck::probes_in(Precision precision) const {
  Matrix probes = allocate_matrix(precision, probes_.size(), probe_count);
  with_element_type(precision, [&]<typename T> {
    T* to = probes.elements<T>();
    for (const Probed& row : probes_)
      to = std::ranges::transform(row, to, [](double value) { return static_cast<T>(value); }).out;
  });
  return probes;
}

// The most that rounding explains in the norm of a scaled row's error.
double SummaCheck::threshold() const {
  const std::size_t depth = a_.checksums.size();
  const double of_product = sums_in_float64(a_.precision, depth) ? rounding_of_runs : rounding_of(depth);
  const double of_probing = a_.precision == Precision::float32 || b_.precision == Precision::float32
                                ? epsilon_of(Precision::float32) * rounding_of_probing
                                : epsilon_of(Precision::float64) * rounding_of(probes_.size());
  return margin * gain_ *
         ((epsilon_of(a_.precision) * (of_product + a_.noise)) + (epsilon_of(b_.precision) * b_.noise) + of_probing);
}

double SummaCheck::factor_of(std::size_t row) const {
  return b_.exponents[row] == all_zero ? 0 : std::ldexp(1.0, b_.exponents[row] + shift_);
}

// Estimates the norm of a row from its products with the probes.
double SummaCheck::norm_behind(const Probed& probed) const {
  return std::sqrt(std::inner_product(probed.begin(), probed.end(), probed.begin(), 0.0) * real(probes_.size()) /
                   probe_count);
}

// The largest norm of a row's error in the block, divided by the norm of the block's code coefficients.
double SummaCheck::error_of_block(const Layout& layout, BlockId block, const Matrix& probed) const {
  std::vector<Probed> errors(probed.rows);
  gather({.matrix = probed.view()}, {.rows = {0, errors.size()}, .columns = probe_count}, errors.front().data());
  double size = 0;
  for (SlotId slot = 0; slot < layout.code.k; ++slot) {
    const double coefficient = layout.code.coefficient(layout.slot_of(block), slot);
    const RowRange rows = layout.rows_of(layout.block_at(layout.stripe_of(block), slot));
    size += coefficient * coefficient;
    for (std::size_t row = 0; coefficient != 0 && row < rows.count; ++row) {
      for (std::size_t probe = 0; probe < probe_count; ++probe)
        errors[row][probe] -= coefficient * expected_[rows.first + row][probe];
    }
  }
  double largest = 0;
  for (const Probed& error : errors) largest = worse(largest, norm_behind(error));
  return largest / std::sqrt(size);
}

// The largest norm of a checksum's error, divided by sqrt(rows), the size of a weighted sum of all rows.
double SummaCheck::error_of_checksums(std::span<const Checksums> checksums) const {
  WeightedSum of_rows(probe_count);
  std::vector<Checksums> buffer;
  of_rows.add(ChecksumWeights(a_.checksum_seed, expected_.size()).of({0, expected_.size()}, buffer), expected_.data(),
              Precision::float64);
  const std::vector<Checksums> wanted = of_rows.sums();
  const std::vector<Checksums> found = checksums_of_product(checksums, probes_in(Precision::float64));
  double largest = 0;
  for (std::size_t checksum = 0; checksum < checksum_count; ++checksum) {
    Probed error{};
    for (std::size_t probe = 0; probe < probe_count; ++probe)
      error[probe] = found[probe][checksum] - wanted[probe][checksum];
    largest = worse(largest, norm_behind(error));
  }
  return largest / std::sqrt(real(expected_.size()));
}

}  // namespace prorata
