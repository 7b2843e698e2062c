#include "tests/simulation/scenario.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/simulation/chance.hpp"
#include "tests/simulation/storage_scenario.hpp"

namespace prorata::test {
namespace {

using sim::World;

constexpr Duration storm_length = 3s;
constexpr Duration operations_limit = 300s;

World any_world(Random& random, bool is_survivable) {
  const std::size_t agents = random.between(1, 7);
  return random_world(random, agents, !is_survivable && random.chance(0.3));
}

class Scenario {
 public:
  explicit Scenario(std::uint64_t seed)
      : random_(seed),
        is_survivable_(seed % 2 == 0),
        world_(any_world(random_, is_survivable_)),
        sound_machines_(world_.machines),
        checker_(world_),
        workload_(random_.next()),
        liar_(random_.next()),
        tolerate_(std::min(random_.below(4), world_.agents() - 1)),
        piece_bytes_(std::size_t{32} << (2 * random_.below(4))),
        everyone_(world_.agents()) {
    std::iota(everyone_.begin(), everyone_.end(), 0);
    for (const std::size_t agent : everyone_) {
      if (random_.chance(0.4)) world_.disks[agent] = {};
    }
    if (random_.chance(0.5))
      world_.maintenance = {
          .tolerate = tolerate_, .repair_after = some_time(2s), .rebalance_after = some_time(2s), .scrub_every = 1s};
    world_.on_batch = [this](std::size_t agent, const Batch& batch) { tamper(agent, batch); };
  }

  World& world() { return world_; }

  Tally run() {
    begin();
    storm();
    heal();
    Tally tally = tally_of(workload_, checker_, world_);
    tally.lies = liar_.counts();
    tally.lies_in_partial_sums = liar_.in_partial_sums();
    return tally;
  }

 private:
  Duration some_time(Duration most) { return test::some_time(random_, most); }

  std::size_t add_sink() {
    return sinks_.emplace_back(world_.add_sink({.nodes = {},
                                                .tolerate = tolerate_,
                                                .piece_bytes = piece_bytes_,
                                                .relaying = random_.chance(0.5) ? Relaying::on : Relaying::if_it_pays,
                                                .measures_links = random_.chance(0.3),
                                                .holder_entries_min = random_.chance(0.3) ? 256.0 : 0}));
  }

  void await_sinks() {
    const auto is_busy = [&](std::size_t sink) { return world_.is_busy(sink); };
    demand(world_.run_until([&] { return std::ranges::none_of(sinks_, is_busy); }, operations_limit),
           "an operation hung");
  }

  void await_settling(Duration limit) {
    for (const Duration end = world_.now() + limit; !world_.have_settled(everyone_); world_.run_for(100ms)) {
      demand(world_.now() < end, "the agents did not settle");
    }
  }

  void begin() {
    for (const std::size_t agent : everyone_) {
      if (!is_survivable_ && random_.chance(0.05)) continue;  // it never starts
      world_.at(some_time(300ms), [this, agent] { world_.start(agent); });
    }
    if (is_survivable_) {
      await_settling(5s);
      world_.submit(add_sink(), [this](Session& session) { return workload_.put(session, "first"); });
      world_.submit(sinks_.back(), [this](Session& session) { return workload_.put_partner(session, "first"); });
      await_sinks();
    } else {
      world_.submit(add_sink(), [this](Session& session) { return workload_.anything(session); });
      world_.run_for(some_time(1s));
    }
  }

  void storm() {
    world_.network = random_network(random_, is_survivable_ ? 0.08 : 0.3);
    for (std::size_t count = random_.between(1, 3); count > 0; --count) {
      const std::size_t sink = add_sink();
      for (std::size_t left = random_.between(1, 4); left > 0; --left) {
        world_.at(some_time(storm_length),
                  [this, sink] { world_.submit(sink, [this](Session& session) { return next_operation(session); }); });
      }
    }
    if (is_survivable_) {
      plan_survivable_faults();
    } else {
      for (std::size_t count = random_.below(7); count > 0; --count) plan_any_fault();
    }
    world_.run_for(storm_length);
    await_sinks();  // with the lasting faults still in force
  }

  Task<void> next_operation(Session& session) {
    if (!is_survivable_) return workload_.anything(session);
    if (random_.chance(0.25)) return workload_.multiply_by_partner(session, "first");
    return random_.chance(0.4) ? workload_.one_shot(session) : workload_.use(session, "first");
  }

  // One agent lies, or up to `tolerate` of them fail.
  void plan_survivable_faults() {
    if (tolerate_ == 0) return;
    const std::size_t first = random_.below(world_.agents());
    if (random_.chance(0.3)) {
      workload_.liars.insert(World::name_of(first));
      return;
    }
    for (std::size_t count = random_.between(1, tolerate_); count > 0; --count)
      plan_agent_fault((first + count) % world_.agents());
  }

  void plan_any_fault() {
    const std::size_t agent = random_.below(world_.agents());
    const std::size_t sink = sinks_[random_.below(sinks_.size())];
    const Duration when = some_time(storm_length);
    switch (random_.below(10)) {
      case 0: workload_.liars.insert(World::name_of(agent)); break;
      case 1: world_.at(when, [this, sink] { world_.crash(sink); }); break;
      case 2: world_.at(when, [this, sink] { world_.interrupt(sink); }); break;
      case 3: for_a_while(when, false, [this, sink](bool on) { world_.set_paused(sink, on); }); break;
      case 4: plan_partition(when); break;
      case 5: plan_one_way_block(agent, when); break;
      case 6: plan_removal(agent, when); break;
      default: plan_agent_fault(agent);
    }
  }

  void plan_agent_fault(std::size_t agent) {
    const Duration when = some_time(storm_length);
    const bool refuses = random_.chance(0.7);
    switch (random_.below(5)) {
      case 4: for_a_while(when, true, [=, this](bool on) { on ? world_.stop(agent) : world_.start(agent); }); break;
      case 0:
        for_a_while(when, true, [=, this](bool on) { on ? world_.crash(agent, refuses) : world_.start(agent); });
        break;
      case 1: for_a_while(when, true, [=, this](bool on) { world_.set_paused(agent, on); }); break;
      case 2:
        for_a_while(when, true, [=, this](bool on) {
          world_.machines[agent].speed = sound_machines_[agent].speed / (on ? 10 : 1);
        });
        break;
      default: for_a_while(when, true, [=, this](bool on) { isolate(agent, on); });
    }
  }

  // Most agents, one by one, reread a cluster file that lacks a node which is still running.
  void plan_removal(std::size_t removed, Duration when) {
    for (const std::size_t agent : everyone_) {
      if (agent == removed || random_.chance(0.1)) continue;
      for_a_while(when + some_time(500ms), false,
                  [=, this](bool on) { world_.reread(agent, on ? std::vector{removed} : std::vector<std::size_t>()); });
    }
  }

  void plan_partition(Duration when) {
    const std::uint64_t sides = random_.next();
    for_a_while(when, true, [this, sides](bool on) { set_partition(world_, sides, on); });
  }

  void plan_one_way_block(std::size_t agent, Duration when) {
    const std::size_t other = random_.below(sinks_.back() + 1);
    const bool is_outbound = random_.chance(0.5);
    for_a_while(when, true, [=, this](bool on) {
      world_.set_blocked(is_outbound ? agent : other, is_outbound ? other : agent, on);
    });
  }

  void isolate(std::size_t agent, bool on) {
    for (std::size_t other = 0; other <= sinks_.back(); ++other) {
      world_.set_blocked(agent, other, on);
      world_.set_blocked(other, agent, on);
    }
  }

  // Turns a fault on at `when`, and off again later, unless it is one that lasts until the healing.
  void for_a_while(Duration when, bool may_last, const std::function<void(bool)>& fault) {
    world_.at(when, [fault] { fault(true); });
    if (may_last && random_.chance(0.4)) return;
    const Duration ends = when + from_seconds(log_uniform(random_, 0.01, 7));
    world_.at(ends, [fault] { fault(false); });
    faults_end_ = std::max(faults_end_, world_.now() + ends);
  }

  void tamper(std::size_t agent, const Batch& batch) {
    if (!is_healed_ && workload_.liars.contains(World::name_of(agent))) liar_.tamper(batch);
  }

  void heal() {
    world_.run_for(std::max(faults_end_ - world_.now(), Duration{}) + 1ms);
    is_healed_ = true;
    world_.network = {};
    world_.machines = sound_machines_;
    world_.unblock_all();
    for (const std::size_t agent : everyone_) {
      world_.set_paused(agent, false);
      if (world_.agent(agent) != nullptr && world_.agent(agent)->status().storing != Storing::yes) world_.stop(agent);
      if (world_.agent(agent) == nullptr) world_.start(agent);
    }
    await_settling(is_survivable_ ? 5s : 5s + timing::flap_hold_max);
    world_.run_for(10ms);  // a lone agent is settled before it has read what came while it was paused

    await(
        [&](const Agent& agent) {
          return agent.store().prepared().empty() && agent.store().digest() == world_.agent(0)->store().digest();
        },
        timing::commit_doubt_after + 10s, "the catalog did not settle");

    const std::size_t sink = add_sink();
    if (is_survivable_) world_.submit(sink, [this](Session& session) { return workload_.use(session, "first"); });
    world_.submit(sink, Workload::remove_all);
    await_sinks();
    await([](const Agent& agent) { return agent.jobs().size() == 0 && agent.jobs().memory_used() == 0; },
          timing::job_lease + 1s, "work or memory was left behind");
    world_.submit(sink, [this](Session& session) { return workload_.one_shot(session); });
    world_.submit(sink, [this](Session& session) { return workload_.put(session, "last"); });
    world_.submit(sink, [this](Session& session) { return workload_.use(session, "last"); });
    await_sinks();
  }

  void await(const std::function<bool(const Agent&)>& holds, Duration limit, const char* or_else) {
    const auto holds_for = [&](std::size_t agent) { return holds(*world_.agent(agent)); };
    for (const Duration end = world_.now() + limit; !std::ranges::all_of(everyone_, holds_for); world_.run_for(100ms))
      demand(world_.now() < end, or_else);
  }

  Random random_;
  bool is_survivable_;
  World world_;
  std::vector<sim::Machine> sound_machines_;
  InvariantChecker checker_;
  Workload workload_;
  Liar liar_;
  std::size_t tolerate_;
  std::size_t piece_bytes_;
  std::vector<std::size_t> everyone_;
  std::vector<std::size_t> sinks_;
  Duration faults_end_{};
  bool is_healed_ = false;
};

void trace(World& world) {
  world.on_send = [&world, watch = world.on_send](std::size_t from, std::size_t to, const Message& message) {
    watch(from, to, message);
    fmt::print("{:10.6f}  {} -> {}  kind {}, {} bytes\n", to_seconds(world.now()), from, to, message.body.index(),
               message.payload.size());
  };
  world.on_step = [&world, watch = world.on_step](std::size_t agent, const Agent::Effects& effects) {
    for (const LogLine& line : effects.log)
      fmt::print("{:10.6f}  {} says: {}\n", to_seconds(world.now()), agent, line.text);
    watch(agent, effects);
  };
}

template <typename Story>
Tally tell(std::uint64_t seed, bool is_traced) {
  Story story(seed);
  if (is_traced) trace(story.world());
  return story.run();
}

}  // namespace

Tally tally_of(const Workload& workload, const InvariantChecker& checker, const World& world) {
  return {.products = workload.products,
          .products_by_kind = workload.products_by_kind,
          .stored_products = workload.stored_products,
          .errors = workload.errors,
          .liars_caught = workload.liars_caught,
          .rows_rebuilt = workload.rows_rebuilt,
          .layouts_changed = checker.layouts_changed(),
          .pieces_passed_on = checker.pieces_passed_on(),
          .further_rounds = checker.further_rounds(),
          .chunks_continued = checker.chunks_continued(),
          .offers_withdrawn = checker.offers_withdrawn(),
          .drains = workload.drains,
          .history_hash = world.history_hash()};
}

Tally run_scenario(std::uint64_t seed, bool is_traced) {
  return seed % 8 == 7 ? tell<StorageScenario>(seed, is_traced) : tell<Scenario>(seed, is_traced);
}

}  // namespace prorata::test
