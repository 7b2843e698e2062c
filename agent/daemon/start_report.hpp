#pragma once

#include <cstddef>
#include <string>

#include "agent/daemon/service_manager.hpp"
#include "base/time.hpp"

namespace prorata {

// Tells the log and systemd how far a starting agent has got. Compiling kernels and reading a state directory can take
// many minutes, and both systemd and `prorata up` wait only for an agent that makes progress.
class StartReport {
 public:
  explicit StartReport(ServiceManager service) : service_(std::move(service)) {}

  void note_step(const std::string& status);
  void note_state_read(std::size_t bytes);

 private:
  ServiceManager service_;
  std::size_t bytes_read_ = 0;
  Instant started_ = std::chrono::steady_clock::now();
  Instant reported_at_ = started_;
};

}  // namespace prorata
