#include <fmt/format.h>

#include "consensus/water_filling.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "wire/net/own_keys.hpp"

namespace prorata::cli {
namespace {

constexpr std::size_t rounds_max = 20'000;

// At 1 ms a round, more rounds would use up the time that a job waits for its own agreement.
constexpr std::size_t slow_rounds = 400;

}  // namespace

void check(const Options& options) {
  ClusterConfig cluster = load_cluster(options.cluster_file());
  cluster.require_consent_to_exposure();
  if (cluster.keys)
    static_cast<void>(load_allow_list({cluster.keys.value_or(""), cluster.node_names()}, cluster.warnings));
  const Digraph& links = cluster.overlay.links;
  const OverlayReport overlay{
      .diameter = diameter(links), .rounds = rounds_to_settle(links, rounds_max), .rounds_max = rounds_max};
  if (overlay.rounds.value_or(rounds_max) > slow_rounds) {
    const auto with_auto = rounds_to_settle(generate_overlay(OverlayKind::exponential, links.size()).links, rounds_max);
    cluster.warnings.push_back(
        fmt::format("{}: this overlay is slow to converge, so jobs will often go by the standing shares; 'overlay: "
                    "auto' would take about {} rounds",
                    cluster.file, with_auto.value_or(rounds_max)));
  }
  warn(cluster.warnings);
  print_check(cluster, overlay, options.json);
}

}  // namespace prorata::cli
