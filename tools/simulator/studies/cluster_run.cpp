#include "tools/simulator/studies/cluster_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "sink/multiply/one_shot.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/store/put.hpp"
#include "tools/simulator/engine/world.hpp"

namespace prorata::simulator {
namespace {

constexpr std::size_t jobs_at_once_max = 64;  // later ones wait for a sink
constexpr Duration start_limit = 10min;
constexpr Duration for_good = 24h * 365;

// Holds as many stand-in rows as `memory` holds real ones. A manifest is negligible beside real rows but not beside
// these, so it gets room of its own.
std::size_t stand_in_memory(const Trial& trial, std::size_t memory) {
  constexpr std::size_t manifest_bytes_per_zero_row = 3;
  const std::size_t manifest = trial.shape.is_stored ? manifest_bytes_per_zero_row * trial.shape.rows_min : 0;
  const double usable = 1 - (real(working_reserve(memory)) / real(memory));
  return static_cast<std::size_t>((real(memory) / trial.row_bytes() * sizeof(double)) + (real(manifest) / usable));
}

std::vector<sim::Machine> machines_of(const Trial& trial, const Scheme& scheme) {
  // A pinned capacity is a rate for matrix work, but the stand-in products are vector work; `factor` converts.
  const double factor = scheme.learns ? 1 : RateModel::pinned(1).rate(WorkKind::vector64);
  std::vector<sim::Machine> machines(trial.nodes());
  std::ranges::transform(trial.durations, machines.begin(), [&](const Durations& durations) {
    return sim::Machine{.is_pinned = !scheme.learns,
                        .believed_speed = work_of(1, 1, 1) / durations.mean() / factor,
                        .memory = std::size_t{1} << 40};
  });
  for (std::size_t node = 0; node < machines.size(); ++node) {
    if (const std::optional<std::size_t> memory = trial.setting.group(node).memory)
      machines[node].memory = stand_in_memory(trial, *memory);
  }
  return machines;
}

// Scales pieces to hold as many stand-in rows as real pieces hold real rows, so that uploads take the same steps.
SinkSettings sink_settings(const Trial& trial, const Scheme& scheme) {
  const SinkSettings usual;
  const double row_bytes = std::max(trial.shape.is_stored ? 0 : trial.row_bytes(), trial.result_row_bytes());
  const auto rows_per_piece = static_cast<std::size_t>(real(usual.piece_bytes) / row_bytes);
  return {.nodes = {},
          .tolerate = scheme.tolerate,
          .piece_bytes = std::max<std::size_t>(rows_per_piece, 1) * sizeof(double),
          .inline_bytes = trial.x_bytes() <= real(usual.inline_bytes) ? sizeof(double) : 0,
          .k_max = scheme.k,
          .ignores_backlog = scheme.ignores_backlog};
}

class Cluster {
 public:
  Cluster(Trial trial, const Scheme& scheme)
      : trial_(std::move(trial)),
        settings_(sink_settings(trial_, scheme)),
        world_(machines_of(trial_, scheme), trial_.setting.overlay, trial_.seed) {
    for (std::size_t node = 0; node < trial_.nodes(); ++node)
      pipes_out_.emplace_back(trial_.setting.group(node).bandwidth);
    pipes_out_.emplace_back(trial_.setting.sink_bandwidth);  // which all sinks share
    pipes_in_ = pipes_out_;
    run_.samples.resize(trial_.jobs.size());
    world_.costs = {.of_batch = [this](std::size_t agent, std::size_t sink,
                                       std::size_t rows) { return time_batch(agent, sink, rows); },
                    .of_message = [this](std::size_t from, std::size_t to, const Message& message,
                                         Duration latency) { return time_message(from, to, message, latency); }};
  }

  Run run(const Pulse& pulse) {
    set_up(pulse);
    world_.network = trial_.setting.network;
    began_ = world_.now();
    for (const Fault& fault : trial_.setting.faults) schedule(fault);
    arrive();
    while (!world_.run_until([&] { return ended_ == trial_.jobs.size(); }, 1s) && world_.now() < for_good)
      pulse(real(ended_) / real(trial_.jobs.size()));
    run_.storage /= real(std::max<std::size_t>(layouts_, 1));
    if (layouts_ == 0) run_.survives = 0;
    return std::move(run_);
  }

 private:
  struct Sink {
    std::size_t job = 0;
    std::shared_ptr<Stored> stored;
  };

  [[nodiscard]] double now() const { return to_seconds(world_.now() - began_.value_or(world_.now())); }
  [[nodiscard]] MatrixView zeros(std::size_t rows) const { return {.data = &zero_, .rows = rows, .columns = 1}; }

  // Starts the agents and stores the matrix, on perfect links and before the measured time begins.
  void set_up(const Pulse& pulse) {
    std::vector<std::size_t> everyone(trial_.nodes());
    for (std::size_t node = 0; node < everyone.size(); ++node) everyone[node] = node;
    world_.start_all();
    while (!world_.have_settled(everyone) && world_.now() < start_limit) {
      world_.run_for(5ms);
      pulse(0);
    }
    if (!trial_.shape.is_stored) return;
    const std::size_t sink = world_.add_sink({.nodes = {}, .tolerate = settings_.tolerate, .k_max = settings_.k_max});
    world_.submit(sink, [this](Session& session) { return store(session); });
    world_.run_until([&] { return !world_.is_busy(sink); }, start_limit);
  }

  Task<void> store(Session& session) {
    try {
      const std::shared_ptr<Stored> stored = co_await put(session, "A", zeros(trial_.shape.rows_min), {});
      stored_ = stored;
    } catch (const ClusterError&) {  // its message would be about the stand-in matrix
      const std::string& label = trial_.setting.label;
      throw InputError(
          fmt::format("{}the job's matrix of {} does not fit the nodes; raise their 'memory', or lower 'tolerate'",
                      label.empty() ? "" : "in the case " + quote(label) + ", ",
                      format_bytes(trial_.shape.rows_min * trial_.shape.depth * sizeof(double))));
    }
  }

  void schedule(const Fault& fault) {
    const std::size_t node = fault.node;
    if (fault.kind == Fault::Kind::kill) world_.at(from_seconds(fault.from), [this, node] { world_.crash(node); });
    if (fault.kind != Fault::Kind::freeze) return;
    world_.at(from_seconds(fault.from), [this, node] { world_.set_paused(node, ++freezes_[node] > 0); });
    if (fault.until < infinity)
      world_.at(from_seconds(fault.until), [this, node] { world_.set_paused(node, --freezes_[node] > 0); });
  }

  void arrive() {
    run_.samples[arrived_++].arrival = now();
    dispatch();
    if (arrived_ == trial_.jobs.size()) return;
    if (const std::optional<double> gap = trial_.jobs[arrived_].gap)
      world_.at(from_seconds(*gap), [this] { arrive(); });
  }

  void dispatch() {
    while (dispatched_ < arrived_ && dispatched_ - ended_ < jobs_at_once_max) {
      if (idle_.empty())
        sinks_[idle_.emplace_back(world_.add_sink(settings_))].stored =
            stored_ ? std::make_shared<Stored>(stored_->copy()) : nullptr;
      const std::size_t sink = idle_.back();
      idle_.pop_back();
      sinks_[sink].job = dispatched_++;
      world_.submit(sink, [this, sink](Session& session) { return serve(session, sink); });
    }
  }

  Task<void> serve(Session& session, std::size_t sink) {
    const std::size_t job = sinks_[sink].job;
    const std::size_t rows = trial_.jobs[job].rows;
    // NOLINTNEXTLINE(misc-const-correctness): awaiting it changes it
    Task<Product> task = trial_.shape.is_stored ? multiply(session, *sinks_[sink].stored, zeros(1))
                                                : multiply(session, zeros(rows), zeros(1));
    try {
      const Product product = co_await task;
      Sample& sample = run_.samples[job];
      sample.delay = now() - sample.arrival;
      sample.coded = real(product.report.rows_rebuilt) / real(rows);
    } catch (const Error&) {
      run_.samples[job].delay = infinity;
    }
    world_.at({}, [this, sink, job] {
      ++ended_;
      idle_.push_back(sink);
      if (job + 1 == arrived_ && arrived_ < trial_.jobs.size() && !trial_.jobs[arrived_].gap) arrive();
      dispatch();
    });
  }

  Duration time_batch(std::size_t agent, std::size_t sink, std::size_t rows) {
    const double seconds = trial_.finish(agent, sinks_.at(sink).job, real(rows), now()) - now();
    return from_seconds(std::min(seconds, to_seconds(for_good)));
  }

  [[nodiscard]] double real_bytes(const Message& message) const {
    const double numbers = real(message.payload.size() / sizeof(double));
    if (std::holds_alternative<Results>(message.body)) return numbers * trial_.result_row_bytes();
    const auto* pieces = std::get_if<Pieces>(&message.body);
    return numbers *
           (pieces != nullptr && pieces->content == Content::new_blocks ? trial_.row_bytes() : trial_.x_bytes());
  }

  Duration time_message(std::size_t from, std::size_t to, const Message& message, Duration latency) {
    if (const auto* open = std::get_if<Open>(&message.body)) note_layout(*open);
    if (!began_ || lane_of(message) == Lane::control) return latency;
    const auto pipe = [&](std::size_t process) { return std::min(process, trial_.nodes()); };
    const double carried = Pipe::carry(pipes_out_[pipe(from)], pipes_in_[pipe(to)], real_bytes(message), now());
    // Bulk messages on one connection keep their order, which transfers rely on.
    Duration& last = last_arrivals_[{from, to}];
    last = std::max(last, world_.now() + latency + from_seconds(std::min(carried - now(), to_seconds(for_good))));
    return last - world_.now();
  }

  void note_layout(const Open& open) {
    const JobBlocks blocks = blocks_of(open.spec);
    const auto* upload = std::get_if<ShardShape>(&blocks);
    if (upload == nullptr) return;
    const Code& code = upload->layout.code;
    run_.storage += real(code.slots()) / real(code.k);
    run_.survives = std::min(run_.survives, code.r);
    ++layouts_;
  }

  Trial trial_;
  SinkSettings settings_;
  double zero_ = 0;
  std::shared_ptr<Stored> stored_;
  std::map<std::size_t, Sink> sinks_;  // by process
  std::vector<std::size_t> idle_;
  std::vector<Pipe> pipes_out_;
  std::vector<Pipe> pipes_in_;
  std::map<std::pair<std::size_t, std::size_t>, Duration> last_arrivals_;
  std::map<std::size_t, int> freezes_;  // by node: how many freezes are in force
  std::optional<Duration> began_;
  std::size_t arrived_ = 0;
  std::size_t dispatched_ = 0;
  std::size_t ended_ = 0;
  std::size_t layouts_ = 0;
  Run run_;
  sim::World world_;  // last, as its unfinished operations refer to the rest
};

}  // namespace

Run run_cluster(Trial trial, const Scheme& scheme, const Pulse& pulse) {
  return Cluster(std::move(trial), scheme).run(pulse);
}

}  // namespace prorata::simulator
