#include "tools/launch/fleet.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "config/host.hpp"
#include "prorata/error.hpp"
#include "tools/launch/here.hpp"
#include "tools/launch/remote.hpp"
#include "wire/net/resolve.hpp"

namespace prorata::launch {
namespace {

constexpr std::size_t at_once_max = 64;

bool is_here(const Host& host, const NodeConfig& node) {
  if (node.ssh) return false;
  if (host.is_at(node.address)) return true;
  try {
    return std::ranges::any_of(resolve_with_system(node.address),
                               [&](const Address& numeric) { return host.is_at(numeric); });
  } catch (const Error&) {
    return false;  // ssh may know the name from its own configuration
  }
}

}  // namespace

std::vector<NodeOutcome> carry_out(Order order, const ClusterConfig& cluster,
                                   const std::vector<const NodeConfig*>& nodes, const std::string& ssh_command,
                                   Archives* archives) {
  Ssh ssh(ssh_command);
  const Host host = Host::here();
  std::vector<NodeOutcome> results(nodes.size());
  std::atomic<std::size_t> taken = 0;
  const auto work = [&] {
    for (std::size_t index = taken++; index < nodes.size(); index = taken++) {
      const NodeConfig& node = *nodes[index];
      NodeOutcome& result = results[index];
      result.node = &node;
      result.is_remote = !is_here(host, node);
      try {
        result.outcome = result.is_remote ? carry_out_there(order, cluster, node, ssh, archives)
                                          : carry_out_here(order, cluster, node);
      } catch (const std::exception& error) {
        result.outcome = {.failed = true, .state = "failed", .detail = error.what(), .log = ""};
      }
    }
  };
  std::vector<std::jthread> threads;
  while (threads.size() < std::min(nodes.size(), at_once_max)) threads.emplace_back(work);
  threads.clear();
  return results;
}

}  // namespace prorata::launch
