#include "sink/upkeep/stop_forecast.hpp"

#include <algorithm>

#include "sink/catalog/catalog.hpp"
#include "sink/runtime/poll.hpp"

namespace prorata {
namespace {

using Catalog = std::map<std::string, LookupResult>;

Catalog catalog_without(const Session& session, Listings listings, const std::vector<std::string>& nodes) {
  for (const std::string& node : nodes) listings[session.node_called(node)].reset();
  return results_in(listings);
}

bool is_usable_in(const Catalog& catalog, const LookupResult& matrix) {
  const auto found = catalog.find(matrix.info.name);
  return found != catalog.end() && found->second.front().version == matrix.front().version &&
         found->second.segments.back().entry.range().end() == matrix.segments.back().entry.range().end() &&
         found->second.info.can_lose >= 0;
}

bool has_blocks_on(const LookupResult& matrix, const std::vector<std::string>& nodes) {
  return std::ranges::any_of(matrix.segments, [&](const FoundSegment& segment) {
    const std::set<std::string> holders = holders_of(segment.entry);
    return std::ranges::any_of(nodes, [&](const std::string& node) { return holders.contains(node); });
  });
}

}  // namespace

Task<StopForecast> forecast_stop(Session& session, std::vector<std::string> nodes) {
  Poll<Probe, Status> statuses(session, {});
  while (!statuses.has_heard_all(timing::poll_patience) && !statuses.is_hopeless() && !statuses.are_all_lost())
    co_await statuses.next();
  StopForecast forecast{.is_known = statuses.count() > 0};
  for (const std::string& node : nodes) {
    const std::optional<Status>& status = statuses.answers()[session.node_called(node)];
    if (status && !status->has_state_directory) forecast.nodes_without_state.push_back(node);
  }
  if (!forecast.is_known) co_return forecast;

  Poll<List, Listing> listings(session, {});
  co_await listings.hear_all(timing::poll_patience);
  const Catalog while_down = catalog_without(session, listings.answers(), nodes);
  const Catalog once_back = catalog_without(session, listings.answers(), forecast.nodes_without_state);
  for (const auto& [name, matrix] : results_in(listings.answers())) {
    // One that is unusable already may return with its absent holders, unless other blocks are dropped meanwhile.
    if (matrix.front().removed || (matrix.info.can_lose < 0 && !has_blocks_on(matrix, forecast.nodes_without_state)))
      continue;
    if (!is_usable_in(while_down, matrix)) forecast.unusable.push_back(name);
    if (!is_usable_in(once_back, matrix)) {
      forecast.lost.push_back(name);
    } else if (has_blocks_on(matrix, forecast.nodes_without_state)) {
      forecast.weakened.push_back(name);
    }
  }
  co_return forecast;
}

}  // namespace prorata
