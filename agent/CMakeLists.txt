# What an agent decides. The simulation runs this alone.
prorata_library(agent
  SOURCES *.cpp jobs/*.cpp storage/*.cpp telemetry/*.cpp transfer/*.cpp
  USES cpu operations)

# Its shell of sockets, threads, clocks, files and signals.
prorata_library(daemon
  SOURCES daemon/*.cpp
  USES accelerator agent net
  PRIVATE spdlog Threads::Threads)
