#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/launch/stall_timer.hpp"

namespace prorata::launch {

// One node's instance of prorata@.service on this machine.
class Unit {
 public:
  // None if systemd is not running, or the unit is not installed.
  static std::optional<Unit> installed_for(const std::string& node);

  // Has systemd start, reload or stop the unit, through `sudo -n` if need be, and waits for as long as the agent
  // reports progress. Throws Error, with the journal's last lines.
  void tell(const std::string& verb, const KeepAlive& keep_alive) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::filesystem::path& cluster_file() const { return cluster_file_; }
  [[nodiscard]] bool is_active() const { return is_active_; }

 private:
  std::string name_;
  std::filesystem::path cluster_file_;
  bool is_active_ = false;
};

}  // namespace prorata::launch
