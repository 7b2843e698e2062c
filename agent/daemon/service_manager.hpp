#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"

namespace prorata {

// Tells systemd how the agent is doing. Without systemd, or if not `is_main_process`, it does nothing.
// It loads the machine's own libsystemd, so that one build serves machines with systemd and without.
class ServiceManager {
 public:
  explicit ServiceManager(bool is_main_process);

  void ready() const { notify("READY=1"); }
  void reloading() const { notify("RELOADING=1"); }
  void stopping() const { notify("STOPPING=1"); }
  // Shows `status`, and asks systemd not to give up on the start yet.
  void still_starting(const std::string& status) const;
  void show_share(double share, std::size_t members);

  // Call it from the event loop, so that a loop that hangs is noticed. Returns when to call it again.
  [[nodiscard]] Instant feed_watchdog(Instant now);

 private:
  void notify(const std::string& state) const;

  int (*sd_notify_)(int, const char*) = nullptr;
  std::optional<Duration> feed_period_;
  Instant feed_at_;
  std::pair<long, std::size_t> shown_{-1, 0};  // thousandths, and members
};

}  // namespace prorata
