#pragma once

#include <optional>
#include <string>

#include "base/system/descriptor.hpp"
#include "base/system/process.hpp"
#include "config/cluster.hpp"

namespace prorata {

// Tells this node of this cluster from any other on a machine, in 16 hexadecimal digits.
std::string agent_id(const ClusterConfig& cluster, const NodeConfig& node);

// Likewise by the file that the agent reads, which still finds it when the node's address has been edited.
std::string origin_id(const ClusterConfig& cluster, const NodeConfig& node);

// Like agent_id(), but an agent has it from before it reads its state directory, when it does not serve yet.
std::string starting_id(const ClusterConfig& cluster, const NodeConfig& node);

// Lets `up` and `down` find the process of an agent, however it was started. It is an abstract Unix socket that
// carries no data: the kernel tells a caller who listens, and unlike a PID file it cannot outlive its process.
class Presence {
 public:
  explicit Presence(const std::string& id);  // throws Error

  // Callers wait for nothing, but would fill the queue in the end.
  void dismiss_callers() const;

  // Throws Error if the agent runs where this process cannot see it.
  static std::optional<Process> find(const std::string& id);

 private:
  Descriptor socket_;
};

}  // namespace prorata
