prorata_library(consensus
  SOURCES *.cpp
  USES topology)
