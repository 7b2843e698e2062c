#pragma once

#include <optional>
#include <string>

#include "base/system/descriptor.hpp"
#include "base/system/process.hpp"
#include "config/cluster.hpp"

namespace prorata {

// Identifies this node of this cluster among all agents on a machine, in 16 hexadecimal digits.
std::string agent_id(const ClusterConfig& cluster, const NodeConfig& node);

// An id from the cluster file's path, which still finds the agent after the node's address has been edited.
std::string origin_id(const ClusterConfig& cluster, const NodeConfig& node);

// The id that an agent has already while it reads its state directory, before it serves.
std::string starting_id(const ClusterConfig& cluster, const NodeConfig& node);

// Lets `up` and `down` find the process of an agent, however it was started. It is an abstract Unix socket that
// carries no data: the kernel tells a caller who listens, and unlike a PID file it cannot outlive its process.
class Presence {
 public:
  explicit Presence(const std::string& id);  // throws Error

  // Accepts and closes pending connections, which would otherwise fill the listen queue.
  void dismiss_callers() const;

  // Throws Error if the agent runs where this process cannot see it.
  static std::optional<Process> find(const std::string& id);

 private:
  Descriptor socket_;
};

}  // namespace prorata
