prorata_library(topology SOURCES digraph.cpp overlay.cpp USES base)
