#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/time.hpp"
#include "compute/placement/granularity.hpp"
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
  bool stores = true;
  int nice = 0;
  std::optional<std::size_t> device;  // the index of an OpenCL device; none for the CPU
  std::optional<std::size_t> device_memory;
  std::optional<Address> metrics;
  std::optional<std::string> ssh;  // the destination by which `up` and `down` reach its machine
  std::string place;               // "file:line"

  [[nodiscard]] Contact contact() const { return {.name = name, .address = address.text()}; }
};

enum class Relaying : std::uint8_t { if_it_pays, on, off };

// How agents maintain stored matrices. An empty duration means never.
struct MaintenanceSettings {
  std::size_t tolerate = 0;
  std::optional<Duration> repair_after;
  std::optional<Duration> rebalance_after;
  std::optional<Duration> scrub_every{};
  double holder_entries_min = 0;  // as for a Granularity
};

// A cluster file that has passed every check.
struct ClusterConfig {
  std::filesystem::path path;
  std::string file;  // the path, made printable
  std::string name;  // may be empty
  std::size_t tolerate = 1;
  std::optional<Duration> repair_after = 60s;
  std::optional<Duration> rebalance_after = 30s;
  std::optional<Duration> scrub_every = 20s;
  std::optional<std::filesystem::path> keys;  // the folder
  bool insecure = false;
  bool ignores_backlog = false;  // only sinks use `ignores_backlog` and `relaying`
  Relaying relaying = Relaying::if_it_pays;
  std::vector<NodeConfig> nodes;
  Overlay overlay;
  std::vector<std::string> warnings;

  [[nodiscard]] const NodeConfig* find(const std::string& node) const;

  // Finds a node by its name, plain or escaped as a systemd instance. Throws InputError, with the nearest name.
  [[nodiscard]] const NodeConfig& node_called(const std::string& word) const;

  [[nodiscard]] std::vector<std::string> node_names() const;
  [[nodiscard]] Roster roster() const;
  [[nodiscard]] MaintenanceSettings maintenance() const {
    return {tolerate, repair_after, rebalance_after, scrub_every, entries_per_holder};
  }

  // A hash of the settings that agents act on. It ignores comments, spelling, the keys' path and `ssh` destinations.
  [[nodiscard]] std::uint64_t digest() const;

  // Throws InputError if an agent would listen beyond loopback with neither keys nor the file's consent.
  void require_consent_to_exposure() const;
};

OverlayKind parse_overlay_kind(const std::string& text);     // throws InputError
std::string parse_name(const std::string& text);             // throws InputError
std::string parse_ssh_destination(const std::string& text);  // throws InputError

std::optional<std::size_t> parse_device(const std::string& text);  // throws InputError
std::string device_text(std::optional<std::size_t> device);

// Both throw InputError with file, line and remedy.
ClusterConfig load_cluster(const std::filesystem::path& path);
ClusterConfig parse_cluster(const std::string& text, const std::filesystem::path& path);

}  // namespace prorata
