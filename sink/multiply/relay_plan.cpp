#include "sink/multiply/relay_plan.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace prorata {
namespace {

// Above this speed a link is bound by copying, so relaying X costs an agent as much as it saves the sink.
constexpr double speed_max = 1e9;
constexpr double speed_if_unmeasured = 1e7;
constexpr double relay_gain_min = 1.25;

struct Station {
  HolderId holder = 0;
  NodeId node = 0;
  double speed = 0;
  std::size_t depth = 0;
};

// Relayed pieces are small, so that the chain fills quickly.
std::size_t piece_bytes_for(const Session& session, std::size_t x_bytes) {
  const std::size_t usual = session.settings().piece_bytes;
  return std::max<std::size_t>(std::clamp(x_bytes / 64, usual / 32, usual / 4) / 8 * 8, 8);
}

// Agents further down the chain wait longer, so that only the first one behind a lagging relay turns to the sink.
double patience_for(const Station& station, std::size_t piece_bytes) {
  const double piece_seconds = real(piece_bytes) / station.speed;
  return 0.2 + (8 * piece_seconds) + (real(station.depth) * (0.05 + (3 * piece_seconds)));
}

}  // namespace

std::optional<RelayPlan> plan_relay(const Session& session, const ByHolder<std::optional<NodeId>>& nodes,
                                    std::span<const double> shares, std::size_t x_bytes) {
  const SinkSettings& settings = session.settings();
  if (settings.relaying == Relaying::off || x_bytes < settings.piece_bytes) return std::nullopt;
  const bool is_forced = settings.relaying == Relaying::on;
  std::vector<Station> relays;
  std::vector<Station> doubtful;  // unmeasured or lost, perhaps frozen: these become leaves
  for (HolderId holder = 0; holder < nodes.size(); ++holder) {
    const std::optional<NodeId>& node = nodes[holder];
    if (!node) continue;
    const double speed = settings.measures_links || !is_forced ? session.links[*node].speed : speed_if_unmeasured;
    (speed > 0 && !session.is_lost(*node) ? relays : doubtful)
        .push_back({.holder = holder, .node = *node, .speed = speed});
  }
  if (relays.size() < 2) return std::nullopt;

  std::ranges::sort(relays, std::greater<>(), &Station::speed);
  const double fastest = relays.front().speed;  // the sink's own link is at least as fast
  const double typical = relays[relays.size() / 2].speed;
  RelayPlan plan{.piece_bytes = piece_bytes_for(session, x_bytes),
                 .upstreams = std::vector<std::optional<Upstream>>(nodes.size())};
  const double count = real(relays.size());
  const double direct = real(x_bytes) * std::max(count / fastest, 1 / typical);
  const double as_chain = (real(x_bytes) + (count * real(plan.piece_bytes))) / typical;
  const double as_tree = 2 * (real(x_bytes) + (std::log2(count) * real(plan.piece_bytes))) / typical;
  if (!is_forced && (typical > speed_max || relay_gain_min * std::min(as_chain, as_tree) > direct)) return std::nullopt;

  // Speeds within a factor of two of each other count as the same.
  const auto rank = [&](const Station& station) {
    return std::tuple(std::round(std::log2(station.speed / typical)), shares[station.holder], station.holder);
  };
  std::ranges::sort(relays, std::greater<>(), rank);
  const auto hang = [&](Station& station, const Station& parent) {
    station.depth = parent.depth + 1;
    station.speed = station.speed > 0 ? std::min(station.speed, parent.speed) : parent.speed;
    plan.upstreams[station.holder] =
        Upstream{.name = settings.nodes[parent.node].name, .patience = patience_for(station, plan.piece_bytes)};
  };
  for (std::size_t i = 1; i < relays.size(); ++i) hang(relays[i], relays[(i - 1) / (as_chain <= as_tree ? 1 : 2)]);
  for (Station& leaf : doubtful) hang(leaf, relays.back());
  return plan;
}

JobPlan plan_multiply(const Session& session, Holders holders, std::span<const double> shares,
                      std::variant<Stamp, Encoder*> blocks, const Bytes& x, Arithmetic arithmetic) {
  const std::optional<RelayPlan> relay = plan_relay(session, holders.nodes, shares, x.size());
  Encoder* encoder = std::holds_alternative<Encoder*>(blocks) ? std::get<Encoder*>(blocks) : nullptr;
  auto spec_for = [=, &layout = holders.layout](HolderId holder) {
    return MultiplySpec{.blocks = encoder != nullptr ? JobBlocks(shape_of(layout, holder, encoder->metadata()))
                                                     : std::get<Stamp>(blocks),
                        .x_bytes = x.size(),
                        .arithmetic = arithmetic,
                        .upstream = relay ? relay->upstreams[holder] : std::nullopt};
  };
  return {std::move(holders),
          std::move(spec_for),
          relay ? relay->piece_bytes : session.settings().piece_bytes,
          {x},
          encoder};
}

}  // namespace prorata
