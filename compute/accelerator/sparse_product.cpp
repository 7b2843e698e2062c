#include <algorithm>
#include <bit>
#include <cmath>

#include "compute/accelerator/device_product.hpp"

namespace prorata {
namespace {

class SparseProduct final : public DeviceProduct {
 public:
  explicit SparseProduct(DeviceOperands operands) : of_(std::move(operands)), columns_(of_.batch.x.columns) {
    for (const std::size_t height : of_.batch.heights)
      starts_.push_back(starts_.back() + static_cast<std::uint32_t>(height));
    starts_there_ = of_.workspace.write(Workspace::Use::block_starts, std::as_bytes(std::span(starts_)));
    result_ = of_.workspace.buffer(Workspace::Use::result, result_bytes());
    if (of_.batch.is_transposed) exponents_ = of_.workspace.buffer(Workspace::Use::exponents, exponent_bytes());
  }

  void launch() override {
    if (!of_.batch.is_transposed) {
      launch_on_all("sparse", static_cast<std::uint64_t>(of_.batch.format.shift), of_.x, result_);
      return;
    }
    of_.runtime().clear(exponents_, exponent_bytes());
    of_.runtime().clear(result_, result_bytes());
    launch_on_all("sparse_exponents", of_.x, exponents_);
    launch_on_all("sparse_transposed", of_.x, exponents_, static_cast<std::uint64_t>(top_exponent()), result_);
  }

  void collect() override { of_.batch.is_transposed ? add_fixed_point_sums() : collect_result(of_, result_); }

 private:
  [[nodiscard]] std::size_t result_bytes() const {
    const std::size_t of_a_sum = kernel_layout::limbs(of_.precision) * sizeof(std::int64_t);
    return of_.result_entries() * (of_.batch.is_transposed ? of_a_sum : size_of(of_.precision));
  }

  [[nodiscard]] std::size_t exponent_bytes() const { return of_.result_entries() * sizeof(std::int32_t); }

  // Of a fixed-point sum's largest term, so that a term from every row stays below 2^62.
  [[nodiscard]] int top_exponent() const { return 61 - static_cast<int>(std::bit_width(starts_.back())); }

  void launch_on_all(const std::string& kernel, const auto&... arguments) const {
    const BlockFormat& format = of_.batch.format;
    for (const BlockCache::Run& run : of_.runs) {
      const std::size_t rows = starts_[run.blocks.end()] - starts_[run.blocks.first];
      // Neighbouring work-items read neighbouring memory: first along a row of X, and then along the entries.
      const std::size_t column_lanes = std::min<std::size_t>(std::bit_ceil(columns_), 32);
      const std::size_t row_entries = run.blocks.count * format.entries() / rows;
      const std::size_t entry_lanes = std::clamp<std::size_t>(std::bit_floor(row_entries) / 4, 1, 32 / column_lanes);
      const std::size_t work_groups =
          divide_up(rows, Runtime::work_group / (column_lanes * entry_lanes)) * divide_up(columns_, column_lanes);
      of_.runtime().launch(
          of_.precision, kernel, work_groups * Runtime::work_group,
          {run.buffer, run.offset, format.sparse_bytes, of_.batch.depth(), static_cast<std::uint64_t>(format.storage),
           starts_there_, run.blocks.first, run.blocks.end(), columns_, column_lanes, entry_lanes, arguments...});
    }
  }

  void add_fixed_point_sums() const {
    const Bytes sums = Bytes::allocate(result_bytes());
    const Bytes exponents = Bytes::allocate(exponent_bytes());
    of_.runtime().read(result_, sums.span());
    of_.runtime().read(exponents_, exponents.span());
    const int offset = kernel_layout::exponent_bias + top_exponent() + of_.batch.format.shift;
    const double low_unit = 1 / real(std::size_t{1} << kernel_layout::low_limb_bits);
    const auto* limb = sums.as<const std::int64_t>();
    auto* result = of_.batch.result.elements<double>();
    for (const std::int32_t exponent : std::span(exponents.as<const std::int32_t>(), of_.result_entries())) {
      auto sum = static_cast<double>(*limb++);
      if (kernel_layout::limbs(of_.precision) > 1) sum += static_cast<double>(*limb++) * low_unit;
      *result++ += std::scalbln(sum, long{exponent} - offset);
    }
  }

  DeviceOperands of_;
  std::size_t columns_;
  std::vector<std::uint32_t> starts_{0};  // the row of the batch at which each block begins, and one for the end
  DeviceBuffer starts_there_;
  DeviceBuffer exponents_;
  DeviceBuffer result_;
};

}  // namespace

std::unique_ptr<DeviceProduct> sparse_product(DeviceOperands operands) {
  return std::make_unique<SparseProduct>(std::move(operands));
}

}  // namespace prorata
