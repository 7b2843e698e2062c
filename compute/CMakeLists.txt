prorata_library(compute
  SOURCES apportion.cpp check.cpp checksum.cpp code.cpp dealing.cpp decoder.cpp elements.cpp encoder.cpp grid.cpp
          kernel.cpp layout.cpp non_finite.cpp pace_tracker.cpp remains.cpp replan.cpp scaling.cpp summa.cpp work_order.cpp
  USES base
  PRIVATE Eigen3::Eigen PkgConfig::OpenBLAS)
