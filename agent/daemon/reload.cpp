#include "agent/daemon/reload.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/start_settings.hpp"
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
  reload.needs_restart = keys_needing_restart(start_digests(old), start_digests(*found));
  found->address = old.address;
  found->listen = old.listen;
  found->threads = old.threads;
  found->cpu_limit = old.cpu_limit;  // the measurement at start depends on it
  found->nice = old.nice;
  found->device = old.device;
  found->device_memory = old.device_memory;
  found->metrics = old.metrics;
  if (found->capacity.has_value() != old.capacity.has_value()) found->capacity = old.capacity;
  return reload;
}

}  // namespace prorata
