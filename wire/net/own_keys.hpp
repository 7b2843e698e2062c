#pragma once

#include <string>
#include <vector>

#include "config/cluster.hpp"
#include "wire/net/keys.hpp"

// Which keys a process of this cluster uses. All of these are for a cluster file that names `keys`.
namespace prorata {

inline constexpr std::string_view default_client = "default";

// Warns of each node that is not listed.
AllowList load_allow_list(const ClusterConfig& cluster, std::vector<std::string>& warnings);

// The secret is systemd's credential if there is one, and otherwise in the folder. Throws InputError.
Keys load_node_keys(const ClusterConfig& cluster, const std::string& node, std::vector<std::string>& warnings);

// As the client that $PRORATA_CLIENT names; or else the only one whose secret is here, or the default one.
// Throws ClusterError, as for a key that the agents refuse.
Keys load_client_keys(const ClusterConfig& cluster);

}  // namespace prorata
