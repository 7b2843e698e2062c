#pragma once

#include <cstddef>

#include "agent/daemon/service_manager.hpp"
#include "base/time.hpp"

namespace prorata {

// Tells the log and systemd how far an agent has got with reading its state directory. That can take many minutes, and
// both systemd and `prorata up` wait only for an agent that makes progress.
class LoadProgress {
 public:
  explicit LoadProgress(ServiceManager service) : service_(std::move(service)) {}

  void operator()(std::size_t bytes);

 private:
  ServiceManager service_;
  std::size_t bytes_read_ = 0;
  Instant started_ = std::chrono::steady_clock::now();
  Instant reported_at_ = started_;
};

}  // namespace prorata
