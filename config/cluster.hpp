#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/address.hpp"
#include "consensus/view.hpp"

namespace prorata {

struct NodeConfig {
  std::string name;
  Address address;
  Address listen;
  std::optional<double> capacity;  // GFLOP/s
  std::optional<std::size_t> threads;
  std::optional<std::size_t> memory;
  double cpu_limit = 1;
  std::string place;  // "file:line"
};

// A cluster file that has passed every check.
struct ClusterConfig {
  std::string file;
  std::string name;  // may be empty
  std::size_t tolerate = 1;
  bool insecure = false;
  std::vector<NodeConfig> nodes;
  Overlay overlay;
  std::vector<std::string> warnings;

  // Throws InputError, with the nearest name, if there is no such node.
  [[nodiscard]] std::size_t index_of(const std::string& node) const;
  [[nodiscard]] std::vector<std::string> node_names() const;
  [[nodiscard]] Roster roster() const;

  // Throws InputError if an agent would listen beyond loopback without the file's consent.
  void require_consent_to_exposure() const;
};

// Both throw InputError with file, line and remedy.
ClusterConfig load_cluster(const std::filesystem::path& path);
ClusterConfig parse_cluster(const std::string& text, const std::string& file_name);

}  // namespace prorata
