#include "tools/simulator/engine/world.hpp"

#include <algorithm>
#include <utility>

#include "agent/jobs/batch_size.hpp"
#include "base/invariant.hpp"
#include "wire/codec.hpp"

namespace prorata::sim {
namespace {

Rates all_equal_to(double rate) {
  Rates rates{};
  rates.fill(rate);
  return rates;
}

// Inputs that arrive within this time are handled in one step, as a real process drains its sockets.
constexpr Duration reaction_time = 50us;

}  // namespace

World::World(std::vector<Machine> all_machines, const Overlay& overlay, std::uint64_t seed)
    : machines(std::move(all_machines)),
      random_(seed),
      roster_{.nodes = {}, .overlay = overlay},
      processes_(machines.size()) {
  for (std::size_t index = 0; index < machines.size(); ++index) {
    roster_.nodes.push_back({.name = name_of(index), .address = name_of(index) + ":1"});
    process_of_[roster_.nodes.back().contact()] = index;
    processes_[index].clock_offset = from_seconds(random_.uniform(10, 1e6));
  }
}

std::string World::name_of(std::size_t agent) { return std::to_string(agent).insert(0, 1, 'n'); }

Roster World::roster_without(std::span<const std::size_t> left_out) const {
  Roster roster;
  std::vector<bool> is_listed;
  for (std::size_t index = 0; index < agents(); ++index) {
    is_listed.push_back(std::ranges::count(left_out, index) == 0);
    if (is_listed.back()) roster.nodes.push_back(roster_.nodes[index]);
  }
  roster.overlay = {.kind = roster_.overlay.kind, .links = links_among(roster_.overlay, is_listed)};
  return roster;
}

void World::start(std::size_t agent) {
  crash(agent);
  const Machine& machine = machines[agent];
  const double believed = machine.believed_speed;
  Member self = roster_.nodes[agent];
  self.incarnation = random_.next();
  processes_[agent].agent = std::make_unique<Agent>(
      AgentSettings{.self = self,
                    .roster = roster_,
                    .rates = machine.is_pinned ? RateModel::pinned(believed) : RateModel(all_equal_to(believed)),
                    .memory_budget = machine.memory,
                    .threads = 1,
                    .kernel = "simulated",
                    .maintenance = maintenance,
                    .stores = machine.stores},
      clock_of(agent), disks.contains(agent) ? std::optional(disks.at(agent).load()) : std::nullopt);
  wake(agent, now());
}

void World::start_all() {
  for (std::size_t index = 0; index < agents(); ++index) start(index);
}

std::size_t World::add_sink(std::size_t tolerate, std::size_t piece_bytes) {
  return add_sink({.nodes = {}, .tolerate = tolerate, .piece_bytes = piece_bytes});
}

std::size_t World::add_sink(SinkSettings settings) {
  const std::uint64_t id = settings.id = random_.next();
  settings.nodes = roster_.nodes;
  Process& process = processes_.emplace_back();
  process.session = std::make_unique<Session>(std::move(settings));
  process.clock_offset = from_seconds(random_.uniform(10, 1e6));
  return process_of_[id] = processes_.size() - 1;
}

void World::submit(std::size_t sink, Operation operation) {
  if (!processes_[sink].session) return;
  processes_[sink].operations.push_back(std::move(operation));
  wake(sink, now());
}

void World::crash(std::size_t process, bool refuses) {
  Process& state = processes_[process];
  state.task.reset();
  state.operations.clear();
  state.session.reset();
  state.agent.reset();
  state.inbox.clear();
  for (const std::deque<DiskOrder>& queue : std::exchange(state.disk_queues, {})) {
    if (!queue.empty()) disks.at(process).interrupt(queue.front(), random_);
  }
  state.is_paused = false;
  state.refuses = refuses;
  ++state.life;
}

void World::stop(std::size_t agent) {
  if (Agent* running = processes_[agent].agent.get()) {
    for (const auto& [to, message] : running->farewell()) transmit(agent, process_of_.at(to), message);
  }
  crash(agent);
}

void World::reread(std::size_t agent, const std::vector<std::size_t>& left_out) {
  post(agent, {}, [=, this] {
    if (!processes_[agent].agent) return;
    processes_[agent].agent->revise({.roster = roster_without(left_out),
                                     .capacity = {},
                                     .memory_budget = machines[agent].memory,
                                     .maintenance = maintenance,
                                     .stores = machines[agent].stores},
                                    clock_of(agent));
  });
}

void World::interrupt(std::size_t sink) {
  if (processes_[sink].task && !processes_[sink].is_paused) end_operation(sink);
}

void World::set_paused(std::size_t process, bool paused) {
  processes_[process].is_paused = paused;
  if (!paused) wake(process, now());
}

void World::set_blocked(std::size_t from, std::size_t to, bool blocked) {
  if (blocked) {
    blocked_.emplace(from, to);
  } else {
    blocked_.erase({from, to});
  }
}

void World::at(Duration after, std::function<void()> action) { events_.add(now() + after, std::move(action)); }

bool World::run_until(const std::function<bool()>& condition, Duration limit) {
  const Duration end = now() + limit;
  while (!condition()) {
    const std::optional<std::function<void()>> event = events_.next(end);
    if (!event) return false;
    (*event)();
  }
  return true;
}

void World::run_for(Duration length) {
  run_until([] { return false; }, length);
}

bool World::have_settled(const std::vector<std::size_t>& indices) const {
  std::optional<Status> first;
  for (const std::size_t index : indices) {
    if (agent(index) == nullptr) return false;
    const Status status = agent(index)->status();
    if (!first) first = status;
    if (!status.settled || status.members.size() != indices.size() || status.view != first->view ||
        status.pass != first->pass)
      return false;
  }
  return true;
}

void World::post(std::size_t process, Duration after, std::function<void()> input) {
  at(after, [this, process, life = processes_[process].life, input = std::move(input)]() mutable {
    if (processes_[process].life != life) return;
    processes_[process].inbox.push_back(std::move(input));
    wake(process, now() + reaction_time);
  });
}

void World::wake(std::size_t process, Duration when) {
  std::optional<Duration>& step_at = processes_[process].step_at;
  if (step_at && *step_at <= when) return;
  step_at = when;
  events_.add(when, [this, process] {
    if (processes_[process].step_at == now()) step(process);
  });
}

void World::step(std::size_t process) {
  Process& state = processes_[process];
  state.step_at.reset();
  if (state.is_paused) return;
  for (const std::function<void()>& input : std::exchange(state.inbox, {})) input();
  if (state.agent) step_agent(process);
  if (state.session) step_sink(process);
}

void World::step_agent(std::size_t index) {
  Agent& agent = *processes_[index].agent;
  // Agent i's time of day is i seconds ahead, so that no two agree.
  if (!costs)
    agent.note_time_of_day(std::chrono::floor<std::chrono::microseconds>(now()) + std::chrono::seconds(index));
  Agent::Effects effects = agent.step(clock_of(index));
  if (on_step) on_step(index, effects);
  for (const auto& [to, message] : effects.send) {
    // An unknown recipient is the maintenance sink of an agent outside the view, to which there is no route.
    if (process_of_.contains(to)) transmit(index, process_of_.at(to), message);
  }
  for (DiskOrder& order : effects.disk) {
    const std::size_t queue = order.is_bulk ? 1 : 0;
    std::deque<DiskOrder>& orders = processes_[index].disk_queues.at(queue);
    orders.push_back(std::move(order));
    if (orders.size() == 1) start_disk_order(index, queue);
  }
  if (effects.compute) {
    const Batch& batch = *effects.compute;
    post(index, compute(index, batch), [this, index, &agent, batch] { agent.finish_batch(batch, clock_of(index)); });
  }
  wake(index, now() + std::max(effects.wake_at - clock_of(index), reaction_time));
}

// NOLINTNEXTLINE(misc-no-recursion): the next one starts later, from the timeline
void World::start_disk_order(std::size_t agent, std::size_t queue) {
  post(agent, from_seconds(random_.exponential(to_seconds(disks.at(agent).latency))), [=, this] {
    std::deque<DiskOrder>& orders = processes_[agent].disk_queues.at(queue);
    processes_[agent].agent->finish_disk_order(orders.front(), disks.at(agent).carry_out(orders.front()),
                                               clock_of(agent));
    orders.pop_front();
    if (!orders.empty()) start_disk_order(agent, queue);
  });
}

Duration World::compute(std::size_t agent, const Batch& batch) {
  if (costs) {
    std::ranges::fill(bytes_of(batch.result).span(), std::byte{0});
    return costs->of_batch(agent, process_of_.at(processes_[agent].agent->computing()->id().sink), batch.result.rows);
  }
  multiply(batch);
  if (on_batch) on_batch(agent, batch);
  if (batch.format.is_sparse()) return from_seconds(work_of_call(batch) / machines[agent].speed);
  return from_seconds(work_of(batch.format.storage, batch.x.precision, batch.rows(), batch.depth(), batch.x.columns) /
                      machines[agent].speed);
}

void World::step_sink(std::size_t index) {
  Process& state = processes_[index];
  if (state.operations.empty()) return;
  if (!state.task) state.session->begin(state.task.emplace(state.operations.front()(*state.session)).handle());
  const Session::Effects effects = state.session->step(clock_of(index));
  for (const auto& [node, message] : effects.send) transmit(index, node, message);
  if (!state.task->is_done()) {
    wake(index, now() + std::max(effects.wake_at - clock_of(index), reaction_time));
    return;
  }
  const Task<void> finished = std::move(*state.task);
  end_operation(index);
  finished.result();
}

void World::end_operation(std::size_t sink) {
  Process& state = processes_[sink];
  state.task.reset();
  state.operations.pop_front();
  for (const auto& [node, message] : state.session->end()) transmit(sink, node, message);
  wake(sink, now() + reaction_time);
}

void World::transmit(std::size_t from, std::size_t to, const Message& message) {
  if (on_send) on_send(from, to, message);
  const Process& receiver = processes_[to];
  if (blocked_.contains({from, to})) return;
  if (!receiver.agent && !receiver.session) {
    if (!receiver.refuses || !processes_[from].session) return;
    post(from, 2 * network.delay,
         [this, from, to] { processes_[from].session->note_trouble(NodeId(to), "nothing accepts connections there"); });
    return;
  }
  if (random_.chance(network.loss)) return;
  if (costs) {
    post(to, costs->of_message(from, to, message, network.latency(random_)),
         [=, this] { hand_over(from, to, message); });
    return;
  }
  const Bytes header = Bytes::own(encode(message, "simulated"));
  history_hash_ = Random(history_hash_ ^ hash_of(header.span())).next() + static_cast<std::uint64_t>(now().count());
  for (int copies = random_.chance(network.duplication) ? 2 : 1; copies > 0; --copies) {
    const bool is_corrupt = !message.payload.empty() && random_.chance(network.corruption);
    Bytes payload = message.payload;
    if (is_corrupt) {
      payload = Bytes::own({payload.as<char>(), payload.size()});
      payload.span()[random_.below(payload.size())] ^= std::byte{4};
    }
    post(to, network.latency(random_) + time_on_links(from, to, message), [=, this, rots = rotted_.size()] {
      deliver(from, to, header, payload, is_corrupt || has_rotted(payload, rots));
    });
  }
}

void World::rot(std::byte& place) {
  place ^= std::byte{0x40};
  rotted_.push_back(&place);
}

bool World::has_rotted(const Bytes& payload, std::size_t rots_before) const {
  const std::span<const std::byte> bytes = payload.span();
  return std::ranges::any_of(std::span(rotted_).subspan(rots_before), [&](const std::byte* place) {
    return std::greater_equal{}(place, bytes.data()) && std::less{}(place, bytes.data() + bytes.size());
  });
}

// Bulk messages queue at both ends, and keep their order.
Duration World::time_on_links(std::size_t from, std::size_t to, const Message& message) {
  if (link_speeds.empty() || lane_of(message) == Lane::control) return {};
  Duration& arrival = last_bulk_at_[{from, to}];
  for (const auto& [process, way] : {std::pair(from, 0U), std::pair(to, 1U)}) {
    if (!link_speeds.contains(process) || message.payload.empty()) continue;
    Duration& free_at = processes_[process].link_free_at.at(way);
    free_at = std::max(free_at, now()) + from_seconds(real(message.payload.size()) / link_speeds.at(process));
    arrival = std::max(arrival, free_at);
  }
  return std::max(arrival - now(), Duration{});
}

void World::deliver(std::size_t from, std::size_t to, const Bytes& header, const Bytes& payload, bool is_corrupt) {
  std::optional<Message> message;
  try {
    message = decode(header.span(), payload, "simulated");
  } catch (const Malformed&) {
    if (is_corrupt) return;
    throw;  // the message was intact, so the codec or its sender has a bug
  }
  invariant(!is_corrupt);
  hand_over(from, to, std::move(*message));
}

void World::hand_over(std::size_t from, std::size_t to, Message message) {
  if (const Process& receiver = processes_[to]; receiver.agent) {
    receiver.agent->receive(message, clock_of(to));
  } else {
    receiver.session->receive({.node = NodeId(from), .message = std::move(message)});
  }
}

}  // namespace prorata::sim
