#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wire/net/keys.hpp"

// Loads the keys of a process, for a cluster file that names `keys`.
namespace prorata {

inline constexpr std::string_view default_client = "default";

// The folder that `keys` names, and the nodes whose public keys should be in it.
struct KeyFolder {
  std::filesystem::path path;
  std::vector<std::string> nodes;
};

// Warns of each node that is not listed.
AllowList load_allow_list(const KeyFolder& folder, std::vector<std::string>& warnings);

// Where a node's secret is taken from when both places have one.
enum class PreferredSecret : std::uint8_t { systemd_credential, folder_of_keys };

// The secret is systemd's credential or a file in the folder of keys. Throws InputError.
Keys load_node_keys(const KeyFolder& folder, const std::string& node, PreferredSecret preferred,
                    std::vector<std::string>& warnings);

// Loads the keys of the client that $PRORATA_CLIENT names; or else of the only client whose secret is in `folder`, or
// of the default client. Throws ClusterError, as for a key that the agents refuse.
Keys load_client_keys(const std::filesystem::path& folder);

}  // namespace prorata
