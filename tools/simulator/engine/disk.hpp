#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/outbox.hpp"
#include "agent/storage/state_files.hpp"
#include "base/random.hpp"

namespace prorata::sim {

// A state directory in memory.
struct Disk {
  std::map<std::string, std::string> files;
  bool is_full = false;
  bool is_read_only = false;
  Duration latency = 2ms;  // the mean

  [[nodiscard]] Restored load() const;
  std::optional<std::string> carry_out(const DiskOrder& order);  // returns why it failed

  // A power failure during `order`: it is done, or not, or leaves a torn file, which is worse than a real disk allows.
  void interrupt(const DiskOrder& order, Random& random);

  void damage(const std::string& file, Random& random);
};

}  // namespace prorata::sim
