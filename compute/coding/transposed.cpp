#include "compute/coding/transposed.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/random.hpp"
#include "compute/blocks/block_sum.hpp"

namespace prorata {
namespace {

// The exponent of the largest weight in each column, or nullopt for a column of zeros.
std::vector<std::optional<int>> largest_weights(const MatrixView& y, std::span<const Exponent> exponents) {
  // Rows with the same exponent are compared as they are, which is much faster than taking each entry apart.
  std::map<Exponent, std::vector<double>> by_exponent;
  for_each_panel({y}, {0, y.rows}, [&](RowRange rows, std::span<double> panel) {
    drop_non_finite(panel);
    for (std::size_t row = 0; row < rows.count; ++row) {
      std::vector<double>& largest = by_exponent.try_emplace(exponents[rows.first + row], y.columns).first->second;
      for (std::size_t j = 0; j < y.columns; ++j)
        largest[j] = std::max(largest[j], std::abs(panel[(row * y.columns) + j]));
    }
  });
  by_exponent.erase(all_zero);
  std::vector<std::optional<int>> found(y.columns);
  for (const auto& [exponent, largest] : by_exponent) {
    for (std::size_t j = 0; j < y.columns; ++j) {
      if (largest[j] > 0) found[j] = std::max(found[j], std::optional(exponent + std::ilogb(largest[j]) + 1));
    }
  }
  return found;
}

std::vector<Checksums> as_probe_rows(const Matrix& scaled, std::span<const Exponent> exponents) {
  std::vector<Checksums> rows(scaled.rows);
  gather({scaled.view()}, {{0, scaled.rows}, 0, checksum_count}, reinterpret_cast<double*>(rows.data()));
  for (std::size_t probe = 0; probe < checksum_count; ++probe) {
    const double factor = std::ldexp(1.0, exponents[probe]);
    for (Checksums& row : rows) row[probe] *= factor;
  }
  return rows;
}

// The block as a combination of the planned blocks of its stripe.
std::map<BlockId, double> as_combination(const Layout& layout, BlockId block, const ByBlock<bool>& planned) {
  if (planned[block]) return {{block, 1}};
  const Code& code = layout.code;
  const StripeId stripe = layout.stripe_of(block);
  std::map<BlockId, double> factors;
  std::vector<SlotId> slots;
  for (SlotId slot = 0; slot < code.slots(); ++slot) {
    if (!planned[layout.block_at(stripe, slot)]) continue;
    slots.push_back(slot);
    if (slot < code.k) factors[layout.block_at(stripe, slot)] = code.coefficient(layout.slot_of(block), slot);
  }
  for (const DecodingRow& decoding : decoding_rows(code, slots)) {
    for (std::size_t i = 0; i < slots.size(); ++i)
      factors[layout.block_at(stripe, slots[i])] +=
          code.coefficient(layout.slot_of(block), decoding.slot) * decoding.weights[i];
  }
  return factors;
}

}  // namespace

ScaledWeights scale_weights(const MatrixView& y, std::size_t first_row, const Layout& layout,
                            const MatrixMetadata& metadata) {
  ScaledWeights scaled;
  for (const std::optional<int> largest : largest_weights(y, std::span(metadata.exponents).subspan(first_row)))
    scaled.exponents.push_back(largest.value_or(0));
  std::map<Exponent, std::vector<Scale>> scales;  // by the exponent of a row, and by column
  const auto scales_for = [&](Exponent exponent) -> const std::vector<Scale>& {
    std::vector<Scale>& found = scales[exponent];
    // Beyond these bounds an entry is zero, or becomes zero.
    for (std::size_t j = found.size(); j < y.columns; ++j)
      found.emplace_back(static_cast<Exponent>(
          exponent == all_zero ? 2 * exponent_max
                               : std::clamp(scaled.exponents[j] - exponent, -int{exponent_max}, 2 * exponent_max)));
    return found;
  };
  std::vector<double> values;
  for (std::size_t index = layout.index_at(first_row); index <= layout.index_at(first_row + y.rows - 1); ++index) {
    const std::size_t height = layout.height_of(layout.data_block(index));
    const RowRange own = layout.rows_of(layout.data_block(index));
    const RowRange rows = overlap(own, {first_row, y.rows});
    values.assign(height * y.columns, 0);
    double* to = &values[(rows.first - own.first) * y.columns];
    gather({y}, {{rows.first - first_row, rows.count}, 0, y.columns}, to);
    drop_non_finite(values);
    for (std::size_t row = rows.first; row < rows.end(); ++row) {
      for (const Scale& scale : scales_for(metadata.exponents[row])) {
        *to = scale(*to);
        ++to;
      }
    }
    const Matrix weights = allocate_matrix(metadata.precision, height, y.columns);
    store_as(storage_of(metadata.precision), values, 1, weights.data.get());
    scaled.weights[layout.data_block(index)] = weights;
  }
  return scaled;
}

std::size_t unscale_columns(const Matrix& product, std::span<const int> exponents) {
  std::vector<Exponent> of_columns(exponents.begin(), exponents.end());
  // unscale() expects entries of about 1 when it looks for overflow, and these are sums over many rows.
  unscale(product, std::vector<Exponent>(product.rows), of_columns);
  const double* entries = product.elements<double>();
  return static_cast<std::size_t>(std::count_if(entries, entries + (product.rows * product.columns),
                                                [](double entry) { return std::isinf(entry); }));
}

Weights move_weights(const Layout& layout, const Weights& weights, const ByBlock<bool>& planned) {
  std::map<BlockId, std::map<BlockId, double>>
      factors;  // by the block that gets weights, and the block that gives them
  for (const auto& [block, own] : weights) {
    for (const auto& [to, factor] : as_combination(layout, block, planned)) {
      if (factor != 0) factors[to][block] = factor;
    }
  }
  Weights moved;
  for (BlockSum sum; const auto& [block, terms] : factors) {
    const Matrix& first = weights.at(terms.begin()->first);
    if (terms.size() == 1 && terms.begin()->second == 1) {
      moved[block] = first;
      continue;
    }
    const BlockFormat format = dense_format(first.precision);
    for (const auto& [from, factor] : terms) sum.add(factor, format, bytes_of(weights.at(from)).span());
    sum.write_to(format, bytes_of(moved[block] = allocate_matrix(first.precision, first.rows, first.columns)).span());
  }
  return moved;
}

ScaledColumns TransposedCheck::draw_probes(std::size_t depth, Precision precision, std::uint64_t seed) {
  std::vector<Checksums> buffer;
  const ChecksumWeights probes({seed}, SIZE_MAX);
  return scale_columns(row_major(probes.of({0, depth}, buffer).data(), Precision::float64, depth, checksum_count),
                       precision);
}

TransposedCheck::TransposedCheck(const ScaledColumns& probes, const Matrix& probed, bool has_rebuilt_rows, double noise)
    : precision_(probed.precision),
      probes_(as_probe_rows(probes.matrix, probes.exponents)),
      probed_(as_probe_rows(probed, probes.exponents)),
      has_rebuilt_rows_(has_rebuilt_rows),
      noise_(noise) {}

std::vector<Checksums> TransposedCheck::probed_rows_of(const Layout& layout, BlockId block) const {
  std::vector<Checksums> rows(layout.height_of(block));
  for (SlotId slot = 0; slot < layout.code.k; ++slot) {
    const double coefficient = layout.code.coefficient(layout.slot_of(block), slot);
    const RowRange data = layout.rows_of(layout.block_at(layout.stripe_of(block), slot));
    for (std::size_t row = 0; coefficient != 0 && row < data.count; ++row) {
      for (std::size_t probe = 0; probe < checksum_count; ++probe)
        rows[row][probe] += coefficient * probed_[data.first + row][probe];
    }
  }
  return rows;
}

// docs/numerics.md derives the thresholds.
Excess TransposedCheck::excess(const Layout& layout, const Weights& blocks, const Matrix& sum,
                               Arithmetic arithmetic) const {
  WeightedSum of_blocks(sum.columns);
  std::vector<double> totals(sum.columns);  // of the weights' sizes, each times the size of its row
  std::vector<double> squares(sum.columns);
  std::size_t rows_summed = 0;
  for (const auto& [block, weights] : blocks) {
    rows_summed += weights.rows;
    of_blocks.add(probed_rows_of(layout, block), weights.data.get(), weights.precision);
    const double size = layout.code.size_of(layout.slot_of(block));
    for_each_panel({weights.view()}, {0, weights.rows}, [&](RowRange rows, std::span<const double> panel) {
      for (std::size_t row = 0; row < rows.count; ++row) {
        for (std::size_t j = 0; j < sum.columns; ++j) {
          const double weight = size * std::abs(panel[(row * sum.columns) + j]);
          totals[j] += weight;
          squares[j] += weight * weight;
        }
      }
    });
  }
  const std::vector<Checksums> expected = of_blocks.sums();
  const std::vector<Checksums> found = checksums_of_product(probes_, sum);

  // In units of eps: how far a row of S V may be from what the row's block gives.
  const double of_probing = 4 * (1 + noise_) * (has_rebuilt_rows_ ? layout.code.amplification() : 1);
  const std::size_t row_terms = layout.is_sparse() ? std::min(probes_.size(), Subrows::length_max) : probes_.size();
  // The terms of a sparse column may be added one after the other, and the errors of equal terms do not cancel.
  const double of_columns = layout.is_sparse() ? real(rows_summed) / 2 : 0;
  const double in_float64 =
      epsilon_of(Precision::float64) * of_probing *
      ((rounding_of(row_terms) * std::sqrt(real(row_terms))) + rounding_of(rows_summed) + of_columns);
  const double eps = precision_ == Precision::float32 ? epsilon_of(precision_) : 0;
  const double of_sums = arithmetic == Arithmetic::native ? 4 * rounding_of(float32_run) : 0;
  Excess worst;
  for (std::size_t j = 0; j < sum.columns; ++j) {
    const double size =
        std::sqrt(std::inner_product(expected[j].begin(), expected[j].end(), expected[j].begin(), squares[j]));
    const double floor = (in_float64 * totals[j]) + (real(probes_.size()) * 0x1p-110);  // for underflow
    const double possible = floor + (eps * (of_probing + of_sums) * totals[j]);
    const double usual = std::min(floor + (eps * (of_probing + 256) * size), possible);
    for (std::size_t probe = 0; probe < checksum_count; ++probe) {
      const double discrepancy = std::abs(found[j][probe] - expected[j][probe]);
      if (!std::isfinite(discrepancy)) return {.over_possible = infinity, .over_usual = infinity};
      worst.over_possible = std::max(worst.over_possible, discrepancy / possible);
      worst.over_usual = std::max(worst.over_usual, discrepancy / usual);
    }
  }
  return worst;
}

}  // namespace prorata
