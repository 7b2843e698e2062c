#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace prorata {

struct CpuFeatures {
  bool avx2 = false;    // with FMA
  bool avx512 = false;  // the Skylake set
};

// OpenBLAS takes a CPU that is newer than itself for a Pentium 4. If `chosen` is such a fallback, returns the
// OPENBLAS_CORETYPE that suits `cpu`.
std::optional<std::string> better_blas_kernel(std::string_view chosen, CpuFeatures cpu);

// OpenBLAS reads its settings before main(), so correcting them means executing the program again. Returns only if the
// kernel is right already, the user has set OPENBLAS_CORETYPE, or the exec fails.
void reexecute_for_better_blas(char** argv);

}  // namespace prorata
