prorata_library(config
  SOURCES *.cpp
  USES compute consensus system
  PRIVATE YamlCpp
  OPTIMISE 1)
