#include "config/start_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/bytes.hpp"

namespace prorata {
namespace {

struct StartSetting {
  const char* key;
  std::string (*value_of)(const NodeConfig&);
};

constexpr std::array<StartSetting, 9> start_settings{{
    {"address", [](const NodeConfig& node) { return node.address.text(); }},
    {"listen", [](const NodeConfig& node) { return node.listen.text(); }},
    {"threads", [](const NodeConfig& node) { return std::to_string(node.threads.value_or(0)); }},
    {"cpu_limit", [](const NodeConfig& node) { return fmt::format("{}", node.cpu_limit); }},
    {"metrics", [](const NodeConfig& node) { return node.metrics ? node.metrics->text() : ""; }},
    // A new `capacity` applies at once, but an agent measures its own speed only if it starts without one.
    {"capacity", [](const NodeConfig& node) { return std::string(node.capacity ? "declared" : "measured"); }},
    // Without privileges a thread cannot get its priority back.
    {"nice", [](const NodeConfig& node) { return std::to_string(node.nice); }},
    {"device", [](const NodeConfig& node) { return device_text(node.device); }},
    {"device_memory", [](const NodeConfig& node) { return std::to_string(node.device_memory.value_or(0)); }},
}};

}  // namespace

std::vector<std::uint64_t> start_digests(const NodeConfig& node) {
  std::vector<std::uint64_t> digests(start_settings.size());
  std::ranges::transform(start_settings, digests.begin(),
                         [&](const StartSetting& setting) { return hash_of(setting.value_of(node)); });
  return digests;
}

std::vector<std::string> keys_needing_restart(std::span<const std::uint64_t> running,
                                              std::span<const std::uint64_t> wanted) {
  std::vector<std::string> keys;
  for (std::size_t i = 0; i < std::min({start_settings.size(), running.size(), wanted.size()}); ++i) {
    if (running[i] != wanted[i]) keys.emplace_back(start_settings.at(i).key);
  }
  return keys;
}

}  // namespace prorata
