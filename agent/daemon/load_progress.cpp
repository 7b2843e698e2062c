#include "agent/daemon/load_progress.hpp"

#include <spdlog/spdlog.h>

#include "base/text.hpp"

namespace prorata {

void LoadProgress::operator()(std::size_t bytes) {
  constexpr Duration report_period = 5s;
  bytes_read_ += bytes;
  const Instant now = std::chrono::steady_clock::now();
  if (now - reported_at_ < report_period) return;
  reported_at_ = now;
  const std::string status =
      fmt::format("reading its state directory: {} in {:.0f} s", format_bytes(bytes_read_), to_seconds(now - started_));
  spdlog::info("{}", status);
  service_.still_starting(status);
}

}  // namespace prorata
