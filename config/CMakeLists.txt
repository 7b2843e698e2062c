prorata_library(config
  SOURCES address.cpp cluster.cpp document.cpp host.cpp machine.cpp start_settings.cpp units.cpp
  USES compute consensus system
  PRIVATE yaml-cpp)
