# What an agent decides. The simulation runs this alone.
prorata_library(agent
  SOURCES agent.cpp agreements.cpp job.cpp job_log.cpp job_queue.cpp recorder.cpp sample_work.cpp shard.cpp store.cpp
          trace_log.cpp work_meter.cpp
  USES wire)

# Its shell of sockets, threads, clocks and signals.
prorata_library(daemon
  SOURCES daemon/blas_choice.cpp daemon/calibration.cpp daemon/daemon.cpp daemon/metrics.cpp daemon/presence.cpp
          daemon/reload.cpp daemon/service_manager.cpp daemon/workers.cpp
  USES agent net
  PRIVATE PkgConfig::systemd spdlog::spdlog Threads::Threads)
