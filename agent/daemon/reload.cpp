#include "agent/daemon/reload.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {

Reload reconcile(const ClusterConfig& running, ClusterConfig changed, const std::string& node) {
  if (changed.name != running.name || changed.keys.has_value() != running.keys.has_value()) {
    throw InputError(fmt::format("{}: {}, which cuts an agent off from those without it; restart all of them instead",
                                 changed.file,
                                 changed.name != running.name ? "'name' has changed" : "'keys' has come or gone"));
  }
  changed.require_consent_to_exposure();
  Reload reload{.cluster = std::move(changed), .needs_restart = {}};
  const auto found = std::ranges::find(reload.cluster.nodes, node, &NodeConfig::name);
  if (found == reload.cluster.nodes.end()) return reload;

  const NodeConfig& old = running.node_called(node);
  const auto keep = [&](auto setting, const char* key) {
    if ((*found).*setting != old.*setting) reload.needs_restart.emplace_back(key);
    (*found).*setting = old.*setting;
  };
  keep(&NodeConfig::address, "address");
  keep(&NodeConfig::listen, "listen");
  keep(&NodeConfig::threads, "threads");
  keep(&NodeConfig::cpu_limit, "cpu_limit");  // the measurement at start depends on it
  keep(&NodeConfig::metrics, "metrics");
  if (found->capacity.has_value() != old.capacity.has_value()) keep(&NodeConfig::capacity, "capacity");
  return reload;
}

}  // namespace prorata
