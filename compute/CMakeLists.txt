prorata_library(compute SOURCES */*.cpp USES base PRIVATE Eigen3::Eigen)

# Apart, so that a client loads no BLAS.
prorata_library(cpu SOURCES kernels/cpu/*.cpp USES compute PRIVATE PkgConfig::OpenBLAS)
