#include "agent/daemon/start_report.hpp"

#include <spdlog/spdlog.h>

#include "base/text.hpp"

namespace prorata {

void StartReport::note_step(const std::string& status) {
  constexpr Duration report_period = 5s;
  const Instant now = std::chrono::steady_clock::now();
  if (now - reported_at_ < report_period) return;
  reported_at_ = now;
  spdlog::info("{}", status);
  service_.still_starting(status);
}

void StartReport::note_state_read(std::size_t bytes) {
  bytes_read_ += bytes;
  note_step(fmt::format("reading its state directory: {} in {:.0f} s", format_bytes(bytes_read_),
                        to_seconds(std::chrono::steady_clock::now() - started_)));
}

}  // namespace prorata
