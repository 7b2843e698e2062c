#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/cluster.hpp"
#include "wire/net/keys.hpp"

namespace prorata::cli {

struct ProvidedKey {
  KeyHolder holder;
  std::string name;
  std::string machine;  // where its secret belongs
  bool is_read_only = false;
  std::string state{};  // such as "made" or "kept"
};

// Makes the keys that `folder` lacks: one for each node and each of `clients`, and a default client if there is no
// other. Returns these and the other clients' keys. It replaces no file, and throws InputError before it makes any.
std::vector<ProvidedKey> provide_keys(const ClusterConfig& cluster, const std::filesystem::path& folder,
                                      const std::vector<std::string>& clients, bool are_read_only);

}  // namespace prorata::cli
