#include "compute/accelerator/runtime.hpp"

#include <fmt/format.h>

#include <kernel_source.hpp>

#include "compute/kernels/storage.hpp"

namespace prorata::kernel_layout {

std::string source() { return kernel_source; }

std::string definitions(Precision precision) {
  std::string options = fmt::format(
      "-DREAL_BYTES={} -DWORK_GROUP={} -DALIGNMENT={} -DROWS={} -DTERMS={} -DSLICES={} -DLOW_LIMB_BITS={} "
      "-DEXPONENT_BIAS={}",
      size_of(precision), Runtime::work_group, alignment, rows_at_once, terms_max, slices_max, low_limb_bits,
      exponent_bias);
  for (const Storage storage : all_storages)
    options += fmt::format(" -DSTORAGE_{}={}", name_of(storage), static_cast<int>(storage));
  return options;
}

}  // namespace prorata::kernel_layout
