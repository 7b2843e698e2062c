// The targets that feed a series of messages to an agent or a sink. Their seeds are recorded in the simulation.

#include <optional>
#include <utility>

#include "sink/catalog/catalog.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/multiply/one_shot.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/read/get.hpp"
#include "sink/runtime/status.hpp"
#include "sink/store/append.hpp"
#include "sink/store/merge.hpp"
#include "sink/store/put.hpp"
#include "sink/summa/summa.hpp"
#include "tests/fuzz/mutation.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/simulation/invariant_checker.hpp"
#include "tests/support/matrices.hpp"
#include "tools/simulator/engine/world.hpp"
#include "wire/codec.hpp"

namespace prorata::fuzz {
namespace {

using sim::World;

constexpr std::size_t nodes = 3;
constexpr std::size_t piece_bytes = 64;
constexpr std::size_t memory = 256 * kibibyte;
constexpr std::size_t gossip_max = 12;  // in a seed; the rest would only slow it down
constexpr int steps_max = 20;           // after one message
constexpr std::uint8_t stories = 14;
constexpr const char* cluster_name = "";
constexpr Instant start(1h);

// An input is one Prologue, then any number of a Step followed by its header and its payload.
struct Prologue {
  std::uint64_t id;
  std::uint64_t story;
};

struct Step {
  std::uint16_t delay;  // in tenths of a millisecond
  std::uint16_t node;
  std::uint16_t header_bytes;
  std::uint16_t payload_bytes;
};

template <typename T>
std::string_view bytes_of_value(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

struct Arrival {
  std::uint16_t delay = 0;
  std::uint16_t node = 0;
  std::string header;
  std::string payload;

  // Nothing for one that the codec refuses.
  [[nodiscard]] std::optional<NodeMessage> incoming() const {
    // The last mention of a field wins, so this mends the payload's hash, which no fuzzer would find.
    const std::uint64_t hash = payload.empty() ? 0 : hash_of(payload);
    const Bytes mended = Bytes::own(std::string(header).append(1, '\x31').append(bytes_of_value(hash)));
    try {
      return NodeMessage{.node = NodeId(node % nodes),
                         .message = decode(mended.span(), Bytes::own(payload), cluster_name)};
    } catch (const Error&) {
      return std::nullopt;
    }
  }
};

struct Script {
  Prologue prologue{};
  std::vector<Arrival> arrivals;

  static Script read(std::string_view input) {
    const auto take = [&](std::size_t count) {
      return std::exchange(input, input.substr(std::min(count, input.size()))).substr(0, count);
    };
    Script script;
    take(sizeof(Prologue)).copy(reinterpret_cast<char*>(&script.prologue), sizeof(Prologue));
    for (Step step{}; !input.empty();) {
      take(sizeof(Step)).copy(reinterpret_cast<char*>(&step), sizeof(Step));
      script.arrivals.push_back(
          {step.delay, step.node, std::string(take(step.header_bytes)), std::string(take(step.payload_bytes))});
    }
    return script;
  }

  [[nodiscard]] std::string text() const {
    std::string input(bytes_of_value(prologue));
    for (const auto& [delay, node, header, payload] : arrivals) {
      const Step step{delay, node, static_cast<std::uint16_t>(header.size()),
                      static_cast<std::uint16_t>(payload.size())};
      input.append(bytes_of_value(step)).append(header).append(payload);
    }
    return input;
  }
};

Roster roster() {
  Roster three{.nodes = {}, .overlay = generate_overlay(OverlayKind::exponential, nodes)};
  for (std::size_t node = 0; node < nodes; ++node)
    three.nodes.push_back({World::name_of(node), World::name_of(node) + ":1"});
  return three;
}

SinkSettings sink_settings(std::uint64_t id) {
  return {.id = id,
          .nodes = roster().nodes,
          .tolerate = 1,
          .piece_bytes = piece_bytes,
          .chunk_bytes = 2 * piece_bytes,
          .relaying = Relaying::on};
}

Task<void> tell_sparse_story(Session& session, std::uint64_t story, const Matrix& x) {
  Random random(1);
  const Matrix tall = test::random_matrix(random, Precision::float64, 40, 2);  // so that every agent gets a block
  const HeldView sparse = test::sparse_of(tall.view());
  const std::string name = "A";
  if (story == 11) {
    co_await multiply(session, sparse.view, x.view());
    co_return;
  }
  const std::shared_ptr<Stored> stored = co_await put(session, name, sparse.view, {});
  if (story == 12) co_await multiply(session, *stored, tall.view(), Form::transposed);
  if (story == 13) co_await get(session, *stored);
}

Task<void> tell_story(Session& session, std::uint64_t story) {
  Random random(1);
  const Matrix a = test::random_matrix(random, Precision::float64, 5, 2);
  const Matrix x = test::random_matrix(random, Precision::float64, 2, 2);
  if (story == 0) {
    co_await multiply(session, a.view(), x.view());
  } else if (story == 1) {
    co_await status(session);
    co_await look(session, 0);
  } else if (story == 5) {
    const Matrix wide = test::random_matrix(random, Precision::float64, 2, 5);  // and so relayed
    co_await multiply(session, a.view(), wide.view());
  } else if (story > 10) {
    co_await tell_sparse_story(session, story, x);
  } else if (story > 7) {
    const std::string name = "A";
    const Matrix tall = test::random_matrix(random, Precision::float64, story == 8 ? 20 : 5, 2);
    const NextPiece pieces = test::pieces_of(tall.view(), 7);
    const std::shared_ptr<Stored> stored = co_await put(session, name, pieces, {});
    if (story == 9) co_await multiply(session, *stored, a.view(), Form::transposed);
    const NextPiece more = test::pieces_of(x.view(), 2);
    if (story == 10) co_await append(session, *stored, more);
    if (story == 10) co_await merge_segments(session, name);
  } else if (story > 5) {
    const std::string name = "A";
    const std::shared_ptr<Stored> stored = co_await put(session, name, a.view(), {.with_transpose = story == 6});
    const StoredOperand left{.stored = *stored};
    const StoredOperand right{.stored = *stored, .is_transposed = true};
    if (story == 6) co_await multiply(session, left, right, name);
    if (story == 7) co_await rebalance(session, name, 2);
  } else {
    const std::string name = "A";
    std::shared_ptr<Stored> stored = co_await put(session, name, a.view(), {.with_transpose = story == 2});
    if (story == 3) stored = co_await open(session, name);
    if (story == 4) co_await get(session, *stored);
    if (story != 4) co_await multiply(session, *stored, x.view());
    co_await list(session);
    co_await remove(session, name);
  }
}

// What one process receives during a story: the first agent, or the sink.
std::string record(std::uint64_t story, bool for_sink) {
  World world(std::vector<sim::Machine>(nodes), roster().overlay, 1);
  const std::size_t sink = world.add_sink(sink_settings(0));
  const std::size_t receiver = for_sink ? sink : 0;
  Script script{.prologue = {.id = 0, .story = story}, .arrivals = {}};
  std::optional<Duration> last;
  std::size_t gossip = 0;
  world.on_send = [&](std::size_t from, std::size_t to, const Message& message) {
    if (from == receiver) script.prologue.id = message.sender.id;
    if (to != receiver || (std::holds_alternative<Gossip>(message.body) && ++gossip > gossip_max)) return;
    const Duration delay = world.now() - std::exchange(last, world.now()).value_or(world.now());
    script.arrivals.push_back({.delay = static_cast<std::uint16_t>(delay / 100us),
                               .node = static_cast<std::uint16_t>(from),
                               .header = encode(message, cluster_name),
                               .payload = std::string(message.payload.text())});
  };
  world.start_all();
  world.run_until([&] { return world.have_settled({0, 1, 2}); }, 5s);
  world.submit(sink, [story](Session& session) { return tell_story(session, story); });
  world.run_until([&] { return !world.is_busy(sink); }, 1min);
  world.stop(2);
  world.run_for(5ms);
  return script.text();
}

std::vector<std::string> record_all(bool for_sink) {
  std::vector<std::string> seeds(stories);
  for (std::uint64_t story = 0; story < stories; ++story) seeds[story] = record(story, for_sink);
  return seeds;
}

void run_until_idle(Agent& agent, Instant now) {
  for (int steps = 0; steps < steps_max; ++steps) {
    const Agent::Effects effects = agent.step(now);
    // A bad message must not make the agent send bad ones, for which its peers would cut it off.
    for (const auto& [to, message] : effects.send) {
      decode(Bytes::own(encode(message, cluster_name)).span(), message.payload, cluster_name);
    }
    if (!effects.compute && effects.wake_at > now) return;
    if (!effects.compute) continue;
    multiply(*effects.compute);
    agent.finish_batch(*effects.compute, now);
  }
}

}  // namespace

bool run_agent(std::string_view input) {
  const Script script = Script::read(input);
  Member self = roster().nodes.front();
  self.incarnation = script.prologue.id;
  Instant now = start;
  Agent agent(
      {.self = self, .roster = roster(), .rates = RateModel::pinned(1e6), .memory_budget = memory, .kernel = ""}, now);
  for (const Arrival& arrival : script.arrivals) {
    now += arrival.delay * 100us;
    if (const std::optional<NodeMessage> incoming = arrival.incoming()) agent.receive(incoming->message, now);
    run_until_idle(agent, now);
  }
  const Status status = agent.status();
  test::demand(status.memory_used <= memory, "an agent went over its memory budget");
  return status.rejected_messages == 0 && status.view.epoch > 1;
}

bool run_sink(std::string_view input) {
  const Script script = Script::read(input);
  Session session(sink_settings(script.prologue.id));
  const Task<void> task = tell_story(session, script.prologue.story % stories);
  session.begin(task.handle());
  Instant now = start;
  for (auto arrival = script.arrivals.begin();; ++arrival) {
    for (int steps = 0; steps < steps_max && session.step(now).wake_at <= now;) ++steps;
    if (task.is_done()) break;
    if (arrival == script.arrivals.end()) return false;
    now += arrival->delay * 100us;
    if (std::optional<NodeMessage> incoming = arrival->incoming()) session.receive(std::move(*incoming));
  }
  try {
    task.result();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string mutate_messages(const std::string& input, Random& random) {
  Script script = Script::read(input);
  std::vector<Arrival>& arrivals = script.arrivals;
  if (arrivals.empty()) return input;
  const auto any = [&] { return arrivals.begin() + static_cast<std::ptrdiff_t>(random.below(arrivals.size())); };
  const auto chosen = any();
  switch (random.below(12)) {
    case 0: arrivals.erase(chosen); break;
    case 1: arrivals.insert(any(), Arrival(*chosen)); break;
    case 2: chosen->delay = static_cast<std::uint16_t>(random.next()); break;
    default: chosen->header = mutate_field(chosen->header, random);
  }
  return script.text();
}

std::vector<std::string> agent_seeds() { return record_all(false); }

std::vector<std::string> sink_seeds() { return record_all(true); }

}  // namespace prorata::fuzz
