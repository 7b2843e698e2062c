prorata_library(base SOURCES bytes.cpp invariant.cpp mappings.cpp table.cpp text.cpp PRIVATE PkgConfig::xxHash)

# Apart, so that the folders which do no I/O cannot reach it.
prorata_library(system SOURCES system/atomic_file.cpp system/files.cpp system/paths.cpp system/process.cpp USES base)
