#include "sink/catalog/lasting_shares.hpp"

#include <algorithm>

#include "compute/coding/checksum.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/runtime/links.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

// The present holders stay, and an agent behind a slow link is the last choice.
ByNode<double> preferences_for(const Session& session, const Entry& entry) {
  ByNode<double> preferences = link_factors(session);
  for (NodeId node = 0; node < session.size(); ++node)
    preferences[node] *= entry.link_discount(session.settings().nodes[node].name);
  for (const std::string& holder : holders_of(entry)) {
    if (const std::optional<NodeId> node = session.find(holder)) preferences[*node] = infinity;
  }
  return preferences;
}

// A holder behind a slow link gets so little that its blocks pass in half the time that all others take together.
void discount_slow_links(const Session& session, Entry& entry, Assignment& assignment) {
  const ByNode<double> factors = link_factors(session);
  for (HolderId holder = 0; holder < assignment.nodes.size(); ++holder) {
    const NodeId node = assignment.nodes[holder];
    const std::string& name = session.settings().nodes[node].name;
    double& claim = assignment.offers[holder].claim;
    if (session.links[node].speed > 0) entry.link_discounts.erase(name);
    if (factors[node] < 1 && factors[node] / 2 < claim)
      entry.link_discounts[name] = std::max(factors[node] / 2 / claim, Entry::link_discount_min);
    claim *= entry.link_discount(name);
  }
  assignment.normalise();
}

}  // namespace

Task<Assignment> agree_on_lasting_shares(Session& session, Entry& entry, const LastingRequest& request) {
  const std::size_t rows = request.rows_expected.value_or(entry.rows);
  const double entries = entry.is_sparse() ? entry.entry_count() : real(rows) * real(entry.columns);
  const auto bytes = static_cast<std::size_t>(entries) * size_of(entry.storage);
  co_await find_slow_links(session, bytes);

  const double demand = entry.is_sparse() ? sparse_work_of(entry.precision, static_cast<std::size_t>(entries), 1)
                                          : work_of(rows, entry.columns, 1);
  const Proposal proposal{.message = {.request = {},
                                      .demand = demand,
                                      .kind = entry.is_sparse() ? std::optional(WorkKind::sparse) : std::nullopt,
                                      .is_lasting = true},
                          .grace = timing::lasting_grace,
                          .excluded = request.excluded,
                          .granularity = request.rows_expected
                                             ? Granularity()
                                             : Granularity::of(entries, session.settings().holder_entries_min)};
  Assignment assignment = co_await agree_on_shares(session, proposal);
  assignment.keep_storing_agents(session);

  // Only the holders of an append can vote on it, and a racing append may change who its electors are.
  const std::size_t agents = assignment.nodes.size();
  if (!entry.is_append() || !entry.parts.empty()) {
    // Room for all of it, with a transpose, indices and manifests.
    const std::size_t room = (8 * bytes) + ((entry.rows + entry.columns) * sizeof(Checksums)) + mebibyte;
    assignment.keep_few(std::max(entry.tolerate, session.settings().tolerate), room, preferences_for(session, entry),
                        session.new_seed());
  }
  discount_slow_links(session, entry, assignment);
  if (assignment.nodes.size() == agents) assignment.warn_of_silent_nodes(session);
  co_return assignment;
}

}  // namespace prorata
