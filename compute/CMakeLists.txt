prorata_library(compute
  SOURCES */*.cpp
  USES base
  PRIVATE Eigen3::Eigen PkgConfig::OpenBLAS)
