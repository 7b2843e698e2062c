#include "tools/simulator/studies/study.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <future>
#include <mutex>

#include "tools/simulator/studies/agreement_run.hpp"
#include "tools/simulator/studies/baseline_run.hpp"
#include "tools/simulator/studies/cluster_run.hpp"
#include "wire/codec.hpp"

namespace prorata::simulator {
namespace {

constexpr std::size_t traced_nodes_max = 40;

// The encoded size of a typical push, without TCP's and ZeroMQ's framing.
double bytes_of_push() {
  const Push push{.round = 50, .total = {1, 1, 1}, .window = 5, .hops = 5, .range = {1, 2}};
  const Gossip gossip{
      .view = {.epoch = 5, .author = UINT64_MAX}, .job = Stamp{.time = 1000, .sink = UINT64_MAX}, .push = push};
  return real(
      encode({.sender = {.name = "node-1000", .id = UINT64_MAX}, .clock = 1000, .body = gossip, .payload = {}}, "")
          .size());
}

AgreementFacts agree(const Case& setting, std::uint64_t seed, bool is_traced, const Pulse& pulse, Run& run) {
  std::vector<Stake> stakes;
  for (std::size_t node = 0; node < setting.nodes(); ++node) {
    const Group& group = setting.group(node);
    stakes.push_back(
        {.rate = group.capacity, .backlog = group.backlog, .demand = group.load + (node == 0 ? setting.demand : 0)});
  }
  const std::vector<double> exact = exact_claims(stakes);
  const double largest = std::ranges::max(exact);
  AgreementRun agreement(setting.overlay, setting.network, setting.tolerance);
  AgreementFacts facts{.diameter = agreement.diameter()};
  agreement.on_round = [&](std::size_t node, double seconds, std::size_t round, double claim) {
    if (node == 0) pulse(real(round) / real(round + (5 * facts.diameter) + 1));
    if (!is_traced) return;
    if (node % divide_up(setting.nodes(), traced_nodes_max) == 0) facts.steps.push_back({node, seconds, round, claim});
    facts.errors.resize(std::max(facts.errors.size(), round + 1));
    facts.errors[round] = std::max(facts.errors[round], std::abs(claim - exact[node]) / largest);
  };
  Random random(seed);
  const Agreed agreed = agreement.run(stakes, random);
  run.samples = {{.delay = agreed.seconds}};
  facts.rounds = real(agreed.rounds);
  facts.messages_per_agent = real(agreed.messages) / real(setting.nodes());
  for (std::size_t node = 0; node < agreed.claims.size(); ++node)
    facts.error = std::max(facts.error, std::abs(agreed.claims[node] - exact[node]) / largest);
  if (is_traced) facts.claims = agreed.claims;
  return facts;
}

// Spreads the repetitions of every case and scheme over threads. A repetition's seed depends only on its number.
class Study {
 public:
  explicit Study(const Scenario& scenario) : seed_(scenario.seed) {
    for (const Case& setting : scenario.cases) {
      for (const Scheme& scheme : setting.schemes) {
        for (std::size_t repetition = 0; repetition < setting.repetitions; ++repetition)
          tasks_.push_back({.finding = findings_.size(), .repetition = repetition});
        findings_.push_back({.setting = &setting, .scheme = &scheme, .runs = std::vector<Run>(setting.repetitions)});
      }
    }
    wanted_ = tasks_.size();
  }

  std::vector<Finding> run(std::size_t threads, const Pulse& pulse) {
    std::vector<std::atomic<double>> under_way(threads);
    std::vector<std::future<void>> workers;
    workers.reserve(threads);
    for (std::atomic<double>& fraction : under_way)
      workers.push_back(std::async(std::launch::async, [&] { work(fraction); }));
    try {
      for (std::future<void>& worker : workers) {
        while (worker.wait_for(100ms) != std::future_status::ready) {
          double done = real(done_);
          for (const std::atomic<double>& fraction : under_way) done += fraction;
          pulse(done / real(tasks_.size()));
        }
        worker.get();
      }
    } catch (...) {
      cancel_from(0);
      throw;
    }
    for (Task& task : tasks_) {
      if (task.failure) std::rethrow_exception(task.failure);
      if (task.facts) add_facts(findings_[task.finding], std::move(*task.facts));
    }
    return std::move(findings_);
  }

 private:
  struct Task {
    std::size_t finding;
    std::size_t repetition;
    std::unique_ptr<AgreementFacts> facts{};
    std::exception_ptr failure{};
  };

  // A failure cancels only later tasks, so that the error is that of the first bad case, whichever thread is faster.
  void work(std::atomic<double>& under_way) {
    for (std::size_t index = taken_++; index < wanted_; index = taken_++) {
      try {
        perform(tasks_[index], [&](double fraction) {
          if (index >= wanted_) throw std::runtime_error("cancelled");
          under_way = fraction;
        });
      } catch (...) {
        tasks_[index].failure = std::current_exception();
        cancel_from(index);
      }
      under_way = 0;
      ++done_;
    }
  }

  void perform(Task& task, const Pulse& pulse) {
    Finding& finding = findings_[task.finding];
    const Scheme& scheme = *finding.scheme;
    const std::uint64_t seed = Random(Random(seed_).next() + task.repetition).next();
    Run& run = finding.runs[task.repetition];
    if (scheme.kind == Scheme::Kind::agreement) {
      task.facts = std::make_unique<AgreementFacts>(agree(*finding.setting, seed, task.repetition == 0, pulse, run));
    } else {
      const auto run_scheme = scheme.kind == Scheme::Kind::prorata ? run_cluster : run_baseline;
      run = run_scheme(Trial(*finding.setting, seed), scheme, pulse);
    }
  }

  void cancel_from(std::size_t index) {
    const std::scoped_lock lock(cancelling_);
    wanted_ = std::min(wanted_.load(), index);
  }

  static void add_facts(Finding& finding, AgreementFacts facts) {
    facts.rounds /= real(finding.runs.size());
    facts.messages_per_agent /= real(finding.runs.size());
    facts.bytes_per_agent = facts.messages_per_agent * bytes_of_push();
    if (!finding.agreement) {
      finding.agreement = std::move(facts);
      return;
    }
    AgreementFacts& all = *finding.agreement;
    all.rounds += facts.rounds;
    all.messages_per_agent += facts.messages_per_agent;
    all.bytes_per_agent += facts.bytes_per_agent;
    all.error = std::max(all.error, facts.error);
  }

  std::uint64_t seed_;
  std::vector<Finding> findings_;
  std::vector<Task> tasks_;
  std::atomic<std::size_t> taken_ = 0;
  std::atomic<std::size_t> done_ = 0;
  std::atomic<std::size_t> wanted_ = 0;  // the tasks from this one on are cancelled
  std::mutex cancelling_;
};

}  // namespace

std::vector<Finding> run_study(const Scenario& scenario, std::size_t threads, const Pulse& pulse) {
  return Study(scenario).run(threads, pulse);
}

}  // namespace prorata::simulator
