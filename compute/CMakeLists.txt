prorata_library(compute SOURCES */*.cpp kernels/simd/*.cpp USES base PRIVATE Eigen3::Eigen PkgConfig::Highway)
file(GLOB simd_sources kernels/simd/*.cpp)
set_source_files_properties(${simd_sources} PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON  # each includes itself
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR);HWY_COMPILE_ALL_ATTAINABLE")

# Apart, so that a client loads no BLAS.
prorata_library(cpu SOURCES kernels/cpu/*.cpp USES compute PRIVATE OpenBLAS)
