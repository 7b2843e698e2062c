#include "agent/daemon/service_manager.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <utility>

#include "base/system/process.hpp"
#include "base/system/shared_library.hpp"
#include "base/text.hpp"

namespace prorata {

ServiceManager::ServiceManager(bool is_main_process) {
  if (!is_main_process || !environment_variable("NOTIFY_SOCKET")) return;
  const SharedLibrary systemd("libsystemd.so.0",
                              "an agent needs it under systemd, so install it or unset NOTIFY_SOCKET");
  sd_notify_ = systemd.find<int(int, const char*)>("sd_notify");
  const auto sd_watchdog_enabled = systemd.find<int(int, std::uint64_t*)>("sd_watchdog_enabled");
  std::uint64_t microseconds = 0;
  if (sd_watchdog_enabled(0, &microseconds) > 0) feed_period_ = std::chrono::microseconds(microseconds) / 3;
}

void ServiceManager::still_starting(const std::string& status) const {
  constexpr std::chrono::microseconds extension = 5min;  // from now; it never shortens the unit's own limit
  notify(fmt::format("STATUS={}\nEXTEND_TIMEOUT_USEC={}", status, extension.count()));
}

void ServiceManager::show_share(double share, std::size_t members) {
  const std::pair latest(std::lround(1000 * share), members);
  if (std::exchange(shown_, latest) == latest) return;
  notify(fmt::format("STATUS=share {} among {}", format_percent(share), format_count(members, "agent")));
}

Instant ServiceManager::feed_watchdog(Instant now) {
  if (!feed_period_) return never;
  if (now >= feed_at_) {
    notify("WATCHDOG=1");
    feed_at_ = now + *feed_period_;
  }
  return feed_at_;
}

void ServiceManager::notify(const std::string& state) const {
  if (sd_notify_ != nullptr) sd_notify_(0, state.c_str());
}

}  // namespace prorata
