#include "compute/accelerator/device_product.hpp"

namespace prorata {
namespace {

template <typename From, typename To>
void merge_into_result(const Batch& batch, std::span<const From> product) {
  const Batch::Panel panel = batch.panel.value_or(Batch::Panel{});
  const bool adds = batch.is_transposed || panel.first_row > 0;
  To* const result = batch.result.elements<To>();
  auto* const sums = panel.sums.elements<double>();
  for (std::size_t i = 0; i < product.size(); ++i) {
    double total = product[i];
    if (adds) total += sums != nullptr ? sums[i] : result[i];
    if (sums != nullptr) sums[i] = total;
    result[i] = static_cast<To>(total);
  }
}

}  // namespace

void collect_result(const DeviceOperands& operands, const DeviceBuffer& result) {
  const Batch& batch = operands.batch;
  if (!batch.is_transposed && !batch.panel && batch.result.precision == operands.precision) {
    operands.runtime().read(result, bytes_of(batch.result).span());
    return;
  }
  const Bytes product = Bytes::allocate(operands.result_entries() * size_of(operands.precision));
  operands.runtime().read(result, product.span());
  with_element_type(operands.precision, [&]<typename From> {
    with_element_type(batch.result.precision, [&]<typename To> {
      merge_into_result<From, To>(batch, {product.as<From>(), operands.result_entries()});
    });
  });
}

}  // namespace prorata
