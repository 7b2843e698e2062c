prorata_library(base SOURCES bytes.cpp invariant.cpp text.cpp PRIVATE PkgConfig::xxHash)
