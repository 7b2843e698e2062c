prorata_library(config
  SOURCES *.cpp
  USES compute consensus system
  PRIVATE yaml-cpp
  OPTIMISE 1)
