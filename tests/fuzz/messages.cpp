// The targets that feed a series of messages to an agent or a sink. Their seeds are recorded in the simulation.

#include <cstring>
#include <optional>

#include "sink/catalog.hpp"
#include "sink/one_shot.hpp"
#include "sink/status.hpp"
#include "sink/stored.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/simulation/watchman.hpp"
#include "tests/support/matrices.hpp"
#include "tools/sim/world.hpp"
#include "wire/codec.hpp"

namespace prorata::fuzz {
namespace {

using sim::World;

constexpr std::size_t nodes = 3;
constexpr std::size_t piece_bytes = 64;
constexpr std::size_t memory = 256 * kibibyte;
constexpr std::size_t gossip_max = 12;  // in a seed; the rest would only slow it down
constexpr int steps_max = 20;           // after one message
constexpr std::uint8_t stories = 5;
constexpr const char* cluster = "";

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

class Script {
 public:
  explicit Script(std::string_view input) : rest_(input), prologue_(read<Prologue>()) {}

  // Nothing for one that the codec refuses.
  std::optional<Letter> next() {
    const auto step = read<Step>();
    now_ += step.delay * 100us;
    std::string header(take(step.header_bytes));
    const Bytes payload = Bytes::own(std::string(take(step.payload_bytes)));
    // The last mention of a field wins, so this mends the payload's hash, which no fuzzer would find.
    if (!payload.empty()) header.append(1, '\x31').append(bytes_of_value(hash_of(payload.span())));
    try {
      return Letter{.node = step.node % nodes, .message = decode(std::as_bytes(std::span(header)), payload, cluster)};
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  [[nodiscard]] bool has_more() const { return !rest_.empty(); }
  [[nodiscard]] const Prologue& prologue() const { return prologue_; }
  [[nodiscard]] Instant now() const { return now_; }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T>
  T read() {
    T value{};
    std::ranges::copy(take(sizeof(T)), reinterpret_cast<char*>(&value));
    return value;
  }

  std::string_view rest_;
  Prologue prologue_;
  Instant now_ = Instant(1h);
};

Roster roster() {
  Roster three{.nodes = {}, .overlay = generate_overlay(OverlayKind::exponential, nodes)};
  for (std::size_t node = 0; node < nodes; ++node)
    three.nodes.push_back({World::name_of(node), World::name_of(node) + ":1"});
  return three;
}

Task<Nothing> tell_story(Session& session, std::uint64_t story) {
  Random random(1);
  const Matrix a = test::random_matrix(random, Precision::float64, 5, 2);
  const Matrix x = test::random_matrix(random, Precision::float64, 2, 2);
  if (story == 0) {
    co_await multiply(session, a.view(), x.view());
  } else if (story == 1) {
    co_await status(session);
    co_await look(session, 0);
  } else {
    const std::string name = "A";
    std::shared_ptr<Stored> stored = co_await put(session, name, a.view(), story == 2);
    if (story == 3) stored = co_await open(session, name);
    if (story == 4) co_await get(session, *stored);
    if (story != 4) co_await multiply(session, *stored, x.view(), false);
    co_await list(session);
    co_await remove(session, name);
  }
  co_return Nothing{};
}

// What one process receives during a story: the first agent, or the sink.
std::string record(std::uint64_t story, bool for_sink) {
  World world(std::vector<sim::Machine>(nodes), roster().overlay, 1);
  const std::size_t sink = world.add_sink(1, piece_bytes);
  const std::size_t receiver = for_sink ? sink : 0;
  Prologue prologue{.id = 0, .story = story};
  std::string steps;
  std::optional<Duration> last;
  std::size_t gossip = 0;
  world.on_send = [&](std::size_t from, std::size_t to, const Message& message) {
    if (from == receiver) prologue.id = message.sender.id;
    if (to != receiver || (std::holds_alternative<Gossip>(message.body) && ++gossip > gossip_max)) return;
    const std::string header = encode(message, cluster);
    const Step step{.delay = static_cast<std::uint16_t>((world.now() - last.value_or(world.now())) / 100us),
                    .node = static_cast<std::uint16_t>(from),
                    .header_bytes = static_cast<std::uint16_t>(header.size()),
                    .payload_bytes = static_cast<std::uint16_t>(message.payload.size())};
    last = world.now();
    steps.append(bytes_of_value(step)).append(header).append(message.payload.text());
  };
  world.start_all();
  world.run_until([&] { return world.have_settled({0, 1, 2}); }, 5s);
  world.submit(sink, [story](Session& session) { return tell_story(session, story); });
  world.run_until([&] { return !world.is_busy(sink); }, 1min);
  world.stop(2);
  world.run_for(5ms);
  return std::string(bytes_of_value(prologue)) + steps;
}

std::vector<std::string> record_all(bool for_sink) {
  std::vector<std::string> seeds;
  for (std::uint64_t story = 0; story < stories; ++story) seeds.push_back(record(story, for_sink));
  return seeds;
}

void run_until_idle(Agent& agent, Instant now) {
  for (int steps = 0; steps < steps_max; ++steps) {
    const Agent::Effects effects = agent.step(now);
    // A bad message must not make the agent send bad ones, for which its peers would cut it off.
    for (const auto& [to, message] : effects.send) {
      decode(Bytes::own(encode(message, cluster)).span(), message.payload, cluster);
    }
    if (!effects.compute) return;
    multiply(*effects.compute);
    agent.finish_batch(*effects.compute, now);
  }
}

}  // namespace

bool run_agent(std::string_view input) {
  Script script(input);
  Member self = roster().nodes.front();
  self.incarnation = script.prologue().id;
  Agent agent(
      {.self = self, .roster = roster(), .rates = RateModel::pinned(1e6), .memory_budget = memory, .kernel = ""},
      script.now());
  while (script.has_more()) {
    if (const std::optional<Letter> letter = script.next()) agent.receive(letter->message, script.now());
    run_until_idle(agent, script.now());
  }
  const Status status = agent.status();
  test::demand(status.memory_used <= memory, "an agent went over its memory budget");
  return status.rejected_messages == 0 && status.view.epoch > 1;
}

bool run_sink(std::string_view input) {
  Script script(input);
  Session session({.id = script.prologue().id, .nodes = roster().nodes, .tolerate = 1, .piece_bytes = piece_bytes});
  Task<Nothing> task = tell_story(session, script.prologue().story % stories);
  session.begin(task.handle());
  for (;;) {
    for (int steps = 0; steps < steps_max && session.step(script.now()).wake_at <= script.now();) ++steps;
    if (task.is_done()) break;
    if (!script.has_more()) return false;
    if (std::optional<Letter> letter = script.next()) session.receive(std::move(*letter));
  }
  try {
    task.result();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> agent_seeds() { return record_all(false); }

std::vector<std::string> sink_seeds() { return record_all(true); }

}  // namespace prorata::fuzz
