#pragma once

#include <string>
#include <vector>

#include "config/cluster.hpp"

namespace prorata {

// What a machine is called, to tell which nodes are on it.
struct Host {
  std::string name;
  std::vector<std::string> addresses;  // of its interfaces, written as Address::host is

  static Host here();

  [[nodiscard]] bool is_called(const std::string& other) const;  // with or without the domain
  [[nodiscard]] bool is_at(const Address& address) const;        // without resolving names

  // The one node whose name is this host's; or else the one whose address is. Throws InputError.
  [[nodiscard]] const NodeConfig& own_node(const ClusterConfig& cluster) const;
};

}  // namespace prorata
