prorata_library(agent
  SOURCES agent.cpp agreements.cpp blas_choice.cpp calibration.cpp daemon.cpp job.cpp job_queue.cpp sample_work.cpp
          shard.cpp
          store.cpp workers.cpp
  USES net
  PRIVATE spdlog::spdlog Threads::Threads)
