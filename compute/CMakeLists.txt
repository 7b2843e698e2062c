prorata_library(compute SOURCES */*.cpp USES base PRIVATE Eigen3::Eigen)

# Apart, so that a client loads no BLAS.
prorata_library(cpu SOURCES kernels/cpu/*.cpp USES compute PRIVATE PkgConfig::Highway PkgConfig::OpenBLAS)
set_target_properties(prorata_cpu PROPERTIES UNITY_BUILD OFF)  # simd.cpp includes itself
target_compile_definitions(prorata_cpu PRIVATE
  "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR)" HWY_COMPILE_ALL_ATTAINABLE)
