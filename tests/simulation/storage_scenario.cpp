#include "tests/simulation/storage_scenario.hpp"

#include <algorithm>
#include <ranges>

#include "prorata/error.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/store/merge.hpp"
#include "sink/upkeep/drain.hpp"
#include "tests/simulation/chance.hpp"

namespace prorata::test {
namespace {

constexpr Duration healing_limit = 120s;
constexpr Duration scrub_period = 2s;
constexpr Duration disk_latency_max = 100ms;

sim::World any_world(Random& random) {
  const std::size_t agents = random.between(2, 6);
  return random_world(random, agents, false);
}

Task<void> rebalance_all(Session& session) {
  const std::vector<MatrixInfo> matrices = co_await list(session);
  for (const MatrixInfo& matrix : matrices) {
    try {
      co_await rebalance(session, matrix.name, session.settings().tolerate);
    } catch (const ClusterError&) {
      continue;  // each attempt may have come across another damaged block
    }
  }
}

}  // namespace

StorageScenario::StorageScenario(std::uint64_t seed)
    : random_(seed),
      world_(any_world(random_)),
      checker_(world_),
      workload_(random_.next()),
      ledger_(random_.next()),
      tolerate_(std::min(random_.between(1, 3), world_.agents() - 1)),
      piece_bytes_(std::size_t{32} << (2 * random_.below(4))),
      auditor_(world_.add_sink(tolerate_)),
      values_{{"first", nothing}, {"second", nothing}} {
  world_.maintenance = {.tolerate = tolerate_,
                        .repair_after = some_time(random_, 2s),
                        .rebalance_after = 1s + some_time(random_, 4s),
                        .scrub_every = scrub_period};
  for (std::size_t agent = 0; agent < world_.agents(); ++agent)
    world_.disks[agent].latency = from_seconds(log_uniform(random_, 1e-3, to_seconds(disk_latency_max)));
}

Tally StorageScenario::run() {
  world_.start_all();
  await_healing();
  values_["first"] = workload_.new_matrix();
  finish([this](Session& session) { return workload_.put(session, "first", values_["first"]); });
  finish([this](Session& session) { return ledger_.create(session); });
  for (std::size_t left = random_.between(2, 4); left > 0; --left) {
    chapter();
    if (random_.chance(0.3)) rot();
  }

  for (std::size_t agent = 0; agent < world_.agents(); ++agent) {
    if (world_.agent(agent) == nullptr) world_.start(agent);
  }
  await_healing();
  finish([this](Session& session) { return ledger_.append(session, false); });
  finish([this](Session& session) { return audit(session); });
  finish(Workload::remove_all);
  world_.run_for(timing::job_lease + 2s);
  for (const auto& [agent, disk] : world_.disks) {
    demand(disk.load().shards.empty() && disk.files.size() <= values_.size() + 1, "files were left behind");
    demand(world_.agent(agent)->jobs().memory_used() == 0, "memory was left behind");
  }
  Tally tally = tally_of(workload_, checker_, world_);
  tally.blocks_rotted = blocks_rotted_;
  tally.appends = ledger_.appended;
  tally.unsure_appends = ledger_.unsure;
  tally.merges = ledger_.merges;
  tally.drains_failed = drains_failed_;
  tally.drained_stopped = drained_stopped_;
  tally.files_rotted = files_rotted_;
  return tally;
}

void StorageScenario::chapter() {
  // In a short chapter, the disaster often falls into the middle of a commit.
  const Duration length = from_seconds(log_uniform(random_, 0.03, 3));
  world_.network = random_network(random_, 0.03);
  std::vector<std::size_t> sinks(random_.below(4));
  for (std::size_t& sink : sinks) {
    sink = world_.add_sink(tolerate_, piece_bytes_);
    for (std::size_t left = random_.between(1, 3); left > 0; --left) {
      world_.at(some_time(random_, length),
                [this, sink] { world_.submit(sink, [this, sink](Session& session) { return act(session, sink); }); });
    }
    if (random_.chance(0.3)) world_.at(some_time(random_, length), [this, sink] { world_.crash(sink); });
  }
  for (std::size_t appenders = random_.below(4); appenders > 0; --appenders) {
    const std::size_t sink = sinks.emplace_back(world_.add_sink(tolerate_, piece_bytes_));
    for (std::size_t left = random_.between(1, 4); left > 0; --left) {
      world_.at(some_time(random_, length),
                [this, sink] { world_.submit(sink, [this](Session& session) { return ledger_.append(session); }); });
    }
    if (random_.chance(0.2)) world_.at(some_time(random_, length), [this, sink] { world_.crash(sink); });
  }
  if (living().size() > 1 && random_.chance(0.4)) sinks.push_back(begin_drain(length));
  strike(length);
  await_sinks(sinks);
  const std::optional<std::size_t> leaver = std::exchange(leaver_, std::nullopt);

  world_.network = {};
  world_.unblock_all();
  const bool are_all_full =
      std::ranges::all_of(living(), [&](std::size_t agent) { return world_.disks.at(agent).is_full; });
  for (Write& write : writes_) {
    if (are_all_full && write.value == nothing && !write.is_acknowledged) write.may_revert_to = workload_.matrices();
  }
  for (auto& [agent, disk] : world_.disks) disk.is_full = false;
  await_healing();
  if (leaver && world_.agent(*leaver) != nullptr && storing(*leaver) == Storing::drained) stop_drained(*leaver);
  finish([this](Session& session) { return audit(session); });
}

std::size_t StorageScenario::begin_drain(Duration length) {
  const std::size_t agent = living()[random_.below(living().size())];
  const std::size_t sink = world_.add_sink(tolerate_, piece_bytes_);
  leaver_ = agent;
  world_.at(some_time(random_, length), [this, sink, agent] {
    world_.submit(sink, [this, agent](Session& session) { return try_to_drain(session, agent); });
  });
  if (random_.chance(0.15)) world_.at(some_time(random_, length), [this, sink] { world_.crash(sink); });
  return sink;
}

Task<void> StorageScenario::try_to_drain(Session& session, std::size_t agent) {
  try {
    co_await drain(session, sim::World::name_of(agent));
    ++workload_.drains;
  } catch (const ClusterError&) {
    ++drains_failed_;
  }
}

// Without the drained agent, the matrices must have their parity at once, with no time for a repair.
void StorageScenario::stop_drained(std::size_t agent) {
  const Store& store = world_.agent(agent)->store();  // its orphans belong to no matrix
  demand(store.shards().empty() && store.prepared().empty(), "a drained agent kept blocks");
  world_.stop(agent);
  ++drained_stopped_;
  bool is_healed = false;
  finish([&](Session& session) { return look_if_healed(session, is_healed); });
  demand(is_healed, "stopping a drained agent cost parity");
  finish([this](Session& session) { return ledger_.append(session); });
  await_healing();
}

void StorageScenario::strike(Duration length) {
  const Duration when = some_time(random_, length);
  Duration lasts = 1s;
  switch (random_.below(6)) {
    case 0:
    case 1: lose_some(when); break;
    case 2: cut_power(when); break;
    case 3:
      world_.at(when, [this, sides = random_.next()] { set_partition(world_, sides, true); });
      lasts += some_time(random_, 15s);
      break;
    case 4:
      for (auto& [agent, disk] : world_.disks)
        world_.at(when, [this, &full = disk.is_full] { full = random_.chance(0.5); });
      break;
    default:  // the absent return, and speeds change
      for (std::size_t agent = 0; agent < world_.agents(); ++agent) {
        world_.machines[agent].speed = log_uniform(random_, 3e3, 1e5);
        if (world_.agent(agent) == nullptr) world_.at(when, [this, agent] { world_.start(agent); });
      }
  }
  world_.run_for(length + lasts);
}

// Crashes some agents. Each stays away, or comes back with a disk that is blank or damaged.
void StorageScenario::lose_some(Duration when) {
  std::vector<std::size_t> victims = living();
  const std::size_t count = std::min(random_.between(1, tolerate_), margin());
  while (victims.size() > count)
    victims.erase(victims.begin() + static_cast<std::ptrdiff_t>(random_.below(victims.size())));
  for (const std::size_t agent : victims) {
    world_.at(when + some_time(random_, 500ms), [this, agent] {
      world_.crash(agent, random_.chance(0.7));
      if (random_.chance(0.5)) return;
      sim::Disk& disk = world_.disks.at(agent);
      if (random_.chance(0.4)) disk.files.clear();
      for (const auto& [file, text] : disk.files) {
        if (random_.chance(0.6)) disk.damage(file, random_);
      }
      world_.at(some_time(random_, 400ms), [this, agent] { world_.start(agent); });
    });
  }
}

// Damages files and blocks under running agents, who are not told. Meanwhile speeds change, so that blocks move.
void StorageScenario::rot() {
  std::map<std::pair<std::size_t, std::string>, std::string> rotten;  // contents, by agent and file
  std::size_t spare = margin();
  for (const std::size_t agent : living()) {
    world_.machines[agent].speed = log_uniform(random_, 3e3, 1e5);
    const bool is_memory_failing = spare > 0 && random_.chance(0.5);
    spare -= is_memory_failing ? 1 : 0;
    sim::Disk& disk = world_.disks.at(agent);
    for (const auto& [part, shard] : world_.agent(agent)->store().shards()) {
      if (disk.files.contains(shard_file(part)) && random_.chance(0.5)) {
        disk.damage(shard_file(part), random_);
        rotten[{agent, shard_file(part)}] = disk.files.at(shard_file(part));
      }
      if (!is_memory_failing || shard->blocks().empty()) continue;
      const Bytes block = shard->block(shard->blocks()[random_.below(shard->blocks().size())]);
      world_.rot(block.span()[random_.below(block.size())]);
      ++blocks_rotted_;
    }
  }
  files_rotted_ += rotten.size();
  finish([](Session& session) { return rebalance_all(session); });
  // A pass takes longer than its period if there are many files, since it waits for the disk and rests after each.
  const auto segments = static_cast<int>(world_.agent(living().front())->store().entries().size());
  const Duration rest = from_seconds(real(Scrubber::charged_bytes_min) / Scrubber::disk_bytes_per_second);
  world_.run_for(3 * std::max(scrub_period, segments * std::max(4 * disk_latency_max, 2 * rest)));
  await_healing();
  const auto is_mended = [&](const auto& rotted) {
    const auto& [agent, file] = rotted.first;
    const std::map<std::string, std::string>& files = world_.disks.at(agent).files;
    return !files.contains(file) || files.at(file) != rotted.second;
  };
  // A block that is damaged in memory too takes a repair, whose last step on the disk removes the old file.
  demand(world_.run_until([&] { return std::ranges::all_of(rotten, is_mended); }, 10 * disk_latency_max),
         "a damaged file was not mended");
  finish([this](Session& session) { return audit(session); });
}

void StorageScenario::cut_power(Duration when) {
  for (const std::size_t agent : living()) {
    world_.at(when, [this, agent] { world_.crash(agent, false); });
    world_.at(when + 1ms + some_time(random_, 900ms), [this, agent] { world_.start(agent); });
  }
}

Task<void> StorageScenario::act(Session& session, std::size_t sink) {
  const std::string name = random_.chance(0.7) ? "first" : "second";
  const double choice = random_.uniform();
  const std::size_t write = writes_.size();
  try {
    if (choice < 0.45) {
      writes_.push_back({.sink = sink, .name = name, .value = workload_.new_matrix()});
      co_await workload_.put(session, name, writes_.back().value);
    } else if (choice < 0.6) {
      writes_.push_back({.sink = sink, .name = name, .value = nothing});
      co_await remove(session, name);
    } else if (choice < 0.8) {
      const std::string moved = random_.chance(0.5) ? name : Ledger::name;
      co_await rebalance(session, moved, tolerate_);
      co_await merge_segments(session, moved);
    } else {
      co_await workload_.use(session, name);
    }
    if (choice < 0.6) writes_[write].is_acknowledged = true;
  } catch (const ClusterError&) {
    ++workload_.errors;
  } catch (const NotFound&) {
    ++workload_.errors;
  }
}

void StorageScenario::await_healing() {
  const Duration end = world_.now() + healing_limit;
  for (bool is_healed = false; !is_healed;) {
    demand(world_.now() < end, "the agents did not heal their matrices");
    world_.run_for(500ms);
    const std::vector<std::size_t> agents = living();
    const auto is_at_rest = [&](std::size_t agent) {
      const Store& store = world_.agent(agent)->store();
      // The vote on an append may have to wait for a holder that is away.
      const auto may_wait = [&](const auto& ranked) {
        return ranked.second.entry.is_append() && agents.size() < world_.agents();
      };
      return storing(agent) != Storing::draining && std::ranges::all_of(store.prepared(), may_wait) &&
             world_.agent(agent)->jobs().size() == 0 &&
             store.digest() == world_.agent(agents.front())->store().digest();
    };
    if (std::ranges::all_of(agents, is_at_rest) && world_.have_settled(agents))
      finish([&](Session& session) { return look_if_healed(session, is_healed); });
  }
}

Task<void> StorageScenario::look_if_healed(Session& session, bool& is_healed) {
  const std::vector<MatrixInfo> matrices = co_await list(session);
  // A removal that failed for full disks has deleted the blocks, and a restart may have brought back the entry.
  for (const MatrixInfo& matrix : matrices) {
    if (matrix.state == MatrixState::lost && may_revert(matrix.name, matrix.rows))
      co_await remove(session, matrix.name);
  }
  is_healed = std::ranges::all_of(matrices, [&](const MatrixInfo& matrix) {
    return std::cmp_equal(matrix.can_lose, matrix.rows == 0 ? living().size() - 1 : margin());
  });
}

Task<void> StorageScenario::audit(Session& session) {
  for (auto& [name, value] : values_) {
    const std::optional<LookupResult> found = co_await look_up(session, name, Lookup::thorough);
    const std::size_t now = found && !found->front().removed ? found->front().rows : nothing;
    demand(allowed_for(name).contains(now) || may_revert(name, now),
           now == nothing ? "a matrix was lost" : "an old matrix came back");
    value = now;
    if (now != nothing) co_await workload_.use(session, name);
  }
  co_await ledger_.audit(session);
  std::ranges::copy_if(std::exchange(writes_, {}), std::back_inserter(unsettled_),
                       [](const Write& write) { return !write.is_acknowledged; });
  if (living().size() == world_.agents()) unsettled_.clear();
}

// Any sink may win the race. An acknowledged write rules out that sink's earlier writes and the value in values_.
std::set<std::size_t> StorageScenario::allowed_for(const std::string& name) const {
  std::set<std::size_t> allowed;
  std::set<std::size_t> acknowledged;  // sinks
  for (const Write& write : std::views::reverse(writes_)) {
    if (write.name != name || acknowledged.contains(write.sink)) continue;
    allowed.insert(write.value);
    if (write.is_acknowledged) acknowledged.insert(write.sink);
  }
  if (acknowledged.empty()) allowed.insert(values_.at(name));
  for (const Write& write : unsettled_) {
    if (write.name == name) allowed.insert(write.value);
  }
  return allowed;
}

bool StorageScenario::may_revert(const std::string& name, std::size_t value) const {
  return std::ranges::any_of(
      unsettled_, [&](const Write& write) { return write.name == name && write.may_revert_to.contains(value); });
}

void StorageScenario::finish(const sim::World::Operation& operation) {
  world_.submit(auditor_, operation);
  await_sinks({auditor_});
}

void StorageScenario::await_sinks(const std::vector<std::size_t>& sinks) {
  const auto is_busy = [&](std::size_t sink) { return world_.is_busy(sink); };
  demand(world_.run_until([&] { return std::ranges::none_of(sinks, is_busy); }, 300s), "an operation hung");
}

std::vector<std::size_t> StorageScenario::living() const {
  std::vector<std::size_t> agents;
  for (std::size_t agent = 0; agent < world_.agents(); ++agent) {
    if (world_.agent(agent) != nullptr) agents.push_back(agent);
  }
  return agents;
}

std::size_t StorageScenario::margin() const {
  const auto stores = [&](std::size_t agent) { return agent != leaver_ && storing(agent) == Storing::yes; };
  return std::min(tolerate_, static_cast<std::size_t>(std::ranges::count_if(living(), stores)) - 1);
}

}  // namespace prorata::test
