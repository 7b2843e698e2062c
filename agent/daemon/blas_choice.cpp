#include "agent/daemon/blas_choice.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/text.hpp"
#include "compute/kernels/device.hpp"

namespace prorata {
namespace {

CpuFeatures features_of_this_cpu() {
#ifdef __x86_64__
  return {.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"),
          .avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")};
#else
  return {};
#endif
}

}  // namespace

std::optional<std::string> better_blas_kernel(std::string_view chosen, CpuFeatures cpu) {
  constexpr std::array<std::string_view, 15> before_avx2{
      "unknown", "generic", "katmai",  "coppermine", "northwood",    "prescott",  "banias",     "atom",
      "core2",   "penryn",  "nehalem", "dunnington", "opteron_sse3", "barcelona", "sandybridge"};
  if (!cpu.avx2 || std::ranges::count(before_avx2, lower_case(chosen)) == 0) return std::nullopt;
  return cpu.avx512 ? "SkylakeX" : "Haswell";
}

// NOLINTBEGIN(concurrency-mt-unsafe): none of our threads runs yet
void reexecute_for_better_blas(char** argv) {
  if (std::getenv("OPENBLAS_CORETYPE") != nullptr) return;
  const std::optional<std::string> better = better_blas_kernel(blas_kernel_name(), features_of_this_cpu());
  if (!better) return;
  setenv("OPENBLAS_CORETYPE", better->c_str(), 1);
  // The link is resolved so that `ps` shows the real name. If execv fails, the slow kernel still works, and is logged.
  std::error_code error;
  execv(std::filesystem::read_symlink("/proc/self/exe", error).c_str(), argv);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace prorata
