#pragma once

#include <string>
#include <vector>

#include "config/cluster.hpp"

namespace prorata {

// A machine's name and addresses, by which to tell which nodes are on it.
struct Host {
  std::string name;
  std::vector<std::string> addresses;  // of its interfaces, written as Address::host is

  static Host here();

  [[nodiscard]] bool is_called(const std::string& other) const;  // with or without the domain
  [[nodiscard]] bool is_at(const Address& address) const;        // without resolving names

  // The one node with this host's name, or else the one with its address. Throws InputError.
  [[nodiscard]] const NodeConfig& own_node(const ClusterConfig& cluster) const;
};

}  // namespace prorata
