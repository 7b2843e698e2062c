prorata_library(config
  SOURCES address.cpp cluster.cpp document.cpp machine.cpp units.cpp
  USES compute consensus
  PRIVATE yaml-cpp)
