prorata_library(base SOURCES *.cpp PRIVATE PkgConfig::xxHash)

# Apart, so that the folders which do no I/O cannot reach it.
prorata_library(system SOURCES system/*.cpp USES base PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
