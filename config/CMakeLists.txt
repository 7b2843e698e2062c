prorata_library(config
  SOURCES address.cpp cluster.cpp document.cpp host.cpp machine.cpp units.cpp
  USES compute consensus system
  PRIVATE yaml-cpp)
