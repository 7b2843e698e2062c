#include <algorithm>
#include <bit>
#include <cmath>

#include "compute/accelerator/device_product.hpp"

namespace prorata {
namespace {

// For each column of the weights, the power of two that brings the largest sum that there could be to below 2^62.
std::vector<int> fixed_point_exponents(const Matrix& weights, double largest_entry) {
  std::vector<double> totals(weights.columns);
  with_element_type(weights.precision, [&]<typename T> {
    for (std::size_t row = 0; row < weights.rows; ++row) {
      const T* values = weights.elements<T>() + (row * totals.size());
      for (std::size_t column = 0; column < totals.size(); ++column) totals[column] += std::abs(values[column]);
    }
  });
  std::vector<int> exponents(totals.size());
  std::ranges::transform(totals, exponents.begin(), [&](double total) {
    return std::isnormal(total * largest_entry) ? 61 - std::ilogb(total * largest_entry) : 0;
  });
  return exponents;
}

class SparseProduct final : public DeviceProduct {
 public:
  explicit SparseProduct(DeviceOperands operands) : of_(std::move(operands)), columns_(of_.batch.x.columns) {
    for (const std::size_t height : of_.batch.heights)
      starts_.push_back(starts_.back() + static_cast<std::uint32_t>(height));
    starts_there_ = of_.workspace.write(Workspace::Use::block_starts, std::as_bytes(std::span(starts_)));
    result_ = of_.workspace.buffer(Workspace::Use::result, result_bytes());
    if (!of_.batch.is_transposed) return;
    exponents_ = fixed_point_exponents(of_.batch.x, std::ranges::max(of_.runs, {}, &BlockCache::Run::largest).largest);
    exponents_there_ = of_.workspace.write(Workspace::Use::exponents, std::as_bytes(std::span(exponents_)));
  }

  void launch() override {
    if (of_.batch.is_transposed) of_.runtime().clear(result_, result_bytes());
    for (const BlockCache::Run& run : of_.runs) {
      if (of_.batch.is_transposed) {
        launch_on(run, "sparse_transposed", exponents_there_);
      } else {
        launch_on(run, "sparse", static_cast<std::uint64_t>(of_.batch.format.shift));
      }
    }
  }

  void collect() override { of_.batch.is_transposed ? add_fixed_point_sums() : collect_result(of_, result_); }

 private:
  [[nodiscard]] std::size_t result_bytes() const {
    const std::size_t of_a_sum = kernel_layout::limbs(of_.precision) * sizeof(std::int64_t);
    return of_.result_entries() * (of_.batch.is_transposed ? of_a_sum : size_of(of_.precision));
  }

  void launch_on(const BlockCache::Run& run, const std::string& kernel, const Runtime::Argument& scale) const {
    const BlockFormat& format = of_.batch.format;
    const std::size_t rows = starts_[run.blocks.end()] - starts_[run.blocks.first];
    // Neighbouring work-items read neighbouring memory: first along a row of X, and then along the entries.
    const std::size_t column_lanes = std::min<std::size_t>(std::bit_ceil(columns_), 32);
    const std::size_t row_entries = run.blocks.count * format.entries() / rows;
    const std::size_t entry_lanes = std::clamp<std::size_t>(std::bit_floor(row_entries) / 4, 1, 32 / column_lanes);
    const std::size_t work_groups =
        divide_up(rows, Runtime::work_group / (column_lanes * entry_lanes)) * divide_up(columns_, column_lanes);
    of_.runtime().launch(of_.precision, kernel, work_groups * Runtime::work_group,
                         {run.buffer, run.offset, format.sparse_bytes, of_.batch.depth(),
                          static_cast<std::uint64_t>(format.storage), starts_there_, run.blocks.first, run.blocks.end(),
                          columns_, column_lanes, entry_lanes, scale, of_.x, result_});
  }

  void add_fixed_point_sums() const {
    const Bytes sums = Bytes::allocate(result_bytes());
    of_.runtime().read(result_, sums.span());
    std::vector<double> units(columns_);
    std::ranges::transform(exponents_, units.begin(),
                           [&](int exponent) { return std::ldexp(1.0, -exponent - of_.batch.format.shift); });
    const double low_unit = 1 / real(std::size_t{1} << kernel_layout::low_limb_bits);
    const auto* limb = sums.as<const std::int64_t>();
    auto* result = of_.batch.result.elements<double>();
    for (std::size_t row = 0; row < of_.batch.result.rows; ++row) {
      for (const double unit : units) {
        auto sum = static_cast<double>(*limb++);
        if (kernel_layout::limbs(of_.precision) > 1) sum += static_cast<double>(*limb++) * low_unit;
        *result++ += sum * unit;
      }
    }
  }

  DeviceOperands of_;
  std::size_t columns_;
  std::vector<std::uint32_t> starts_{0};  // the row of the batch at which each block begins, and one for the end
  std::vector<int> exponents_;
  DeviceBuffer starts_there_;
  DeviceBuffer exponents_there_;
  DeviceBuffer result_;
};

}  // namespace

std::unique_ptr<DeviceProduct> sparse_product(DeviceOperands operands) {
  return std::make_unique<SparseProduct>(std::move(operands));
}

}  // namespace prorata
