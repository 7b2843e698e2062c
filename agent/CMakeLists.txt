# What an agent decides. The simulation runs this alone.
prorata_library(agent
  SOURCES agent.cpp agreements.cpp disk/archive.cpp disk/state_files.cpp job.cpp job_log.cpp job_queue.cpp
          peers/asks.cpp peers/mover.cpp peers/panel_feed.cpp peers/part_reader.cpp peers/relay.cpp peers/tap.cpp
          recorder.cpp registrar.cpp sample_work.cpp scrubber.cpp shard.cpp steward.cpp store.cpp summa_work.cpp
          trace_log.cpp work_meter.cpp
  USES operations)

# Its shell of sockets, threads, clocks, files and signals.
prorata_library(daemon
  SOURCES daemon/blas_choice.cpp daemon/calibration.cpp daemon/daemon.cpp daemon/disk_worker.cpp
          daemon/load_progress.cpp daemon/metrics.cpp daemon/presence.cpp daemon/reload.cpp daemon/service_manager.cpp
          daemon/state_directory.cpp daemon/workers.cpp
  USES agent net
  PRIVATE PkgConfig::systemd spdlog::spdlog Threads::Threads)
