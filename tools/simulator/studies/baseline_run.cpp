#include "tools/simulator/studies/baseline_run.hpp"

#include <algorithm>
#include <deque>
#include <queue>

#include "tools/simulator/studies/agreement_run.hpp"
#include "tools/simulator/studies/allocation.hpp"
#include "tools/simulator/studies/plans.hpp"

namespace prorata::simulator {
namespace {

using Kind = Scheme::Kind;

// No job affects an earlier one, so each is played to its end before the next is looked at.
class Baseline {
 public:
  Baseline(Trial trial, const Scheme& scheme)
      : trial_(std::move(trial)),
        scheme_(scheme),
        random_(~trial_.seed),
        delay_(to_seconds(trial_.setting.network.delay + trial_.setting.network.jitter)),
        sink_out_(trial_.setting.sink_bandwidth),
        free_at_(trial_.nodes()) {
    for (std::size_t node = 0; node < trial_.nodes(); ++node)
      links_in_.emplace_back(trial_.setting.group(node).bandwidth);
    if (scheme.kind == Kind::algorithm_1_by_consensus)
      consensus_.emplace(trial_.setting.overlay, sim::NetworkConditions{}, trial_.setting.tolerance);
  }

  Run run(const Pulse& pulse) {
    double end = 0;
    for (job_ = 0; job_ < trial_.jobs.size(); ++job_) {
      pulse(real(job_) / real(trial_.jobs.size()));
      const Trial::Job& job = trial_.jobs[job_];
      now_ = job.gap ? now_ + *job.gap : end;
      Sample& sample = run_.samples.emplace_back(Sample{.arrival = now_});
      if (now_ == infinity) continue;
      const Plan plan = scheme_.kind == Kind::dynamic ? Plan{} : make_plan(real(job.rows));
      end = scheme_.kind == Kind::dynamic ? play_dynamically(job.rows) : play(plan, sample);
      sample.delay = end - now_;
      sample.coded /= real(job.rows);
      note_cost(plan, real(job.rows));
    }
    run_.storage /= real(planned_);
    return std::move(run_);
  }

 private:
  struct Delivery {
    double time;
    std::size_t node;
    const Plan::Task* task;
  };

  // One node's part in a job.
  struct Stint {
    double rows = 0;
    double start = 0;
    double finish = 0;  // if it were never cancelled
  };

  struct Past {
    double rows = 0;
    double end = 0;
    std::vector<Stint> stints;
  };

  [[nodiscard]] bool cancels() const { return scheme_.kind != Kind::queue_based; }

  // Returns when the node has received X, and its `rows` of A unless A is stored.
  double supply(std::size_t node, double rows) {
    const double bytes = trial_.x_bytes() + (trial_.shape.is_stored ? 0 : rows * trial_.row_bytes());
    return Pipe::carry(sink_out_, links_in_[node], bytes, now_) + delay_;
  }

  [[nodiscard]] double return_seconds(double rows, double bandwidth) const {
    return rows * trial_.result_row_bytes() / bandwidth;
  }

  std::vector<Delivery> compute(const Plan& plan, std::vector<Stint>& stints) {
    std::vector<Delivery> deliveries;
    for (std::size_t node = 0; node < trial_.nodes(); ++node) {
      const double rows = plan.rows_of(node);
      const double start = rows > 0 ? std::max(free_at_[node], supply(node, rows)) : free_at_[node];
      double computed = start;
      double sent = start;
      for (const Plan::Task& task : plan.tasks[node]) {
        computed = trial_.finish(node, job_, task.rows, computed);
        sent = std::max(sent, computed) + return_seconds(task.rows, trial_.setting.group(node).bandwidth);
        deliveries.push_back({.time = sent, .node = node, .task = &task});
      }
      stints.push_back({.rows = rows, .start = start, .finish = computed});
    }
    std::ranges::sort(deliveries, {},
                      [](const Delivery& delivery) { return std::tuple(delivery.time, delivery.node, delivery.task); });
    return deliveries;
  }

  // Returns the time at which the job is complete.
  double play(const Plan& plan, Sample& sample) {
    Past past{.rows = real(trial_.jobs[job_].rows), .end = infinity, .stints = {}};
    std::vector<double> arrived(plan.needed.size());
    auto incomplete = std::ranges::count_if(plan.needed, [](double rows) { return rows > 0; });
    double received = now_;
    for (const auto& [time, node, task] : compute(plan, past.stints)) {
      received = std::max(received + return_seconds(task->rows, trial_.setting.sink_bandwidth), time);
      double& rows = arrived[task->group];
      if (received == infinity || plan.suffices(task->group, rows)) continue;
      if (task->is_coded) sample.coded += std::min(task->rows, plan.needed[task->group] - rows);
      rows += task->rows;
      if (plan.suffices(task->group, rows) && --incomplete == 0) past.end = received + delay_;
    }
    for (std::size_t node = 0; node < trial_.nodes(); ++node) {
      const Stint& stint = past.stints[node];
      free_at_[node] = std::max(free_at_[node], cancels() ? std::min(stint.finish, past.end + delay_) : stint.finish);
      if (scheme_.has_barrier) free_at_[node] = std::max(free_at_[node], past.end + delay_);
    }
    const double end = past.end;
    if (scheme_.kind >= Kind::queue_based && end < infinity) pasts_.push_back(std::move(past));
    return end;
  }

  // As in StarPU, a free node takes the next row, unless the others are expected to finish all rows before it would.
  double play_dynamically(std::size_t rows) {
    using Turn = std::pair<double, std::size_t>;
    std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
    double rate = 0;
    for (std::size_t node = 0; node < trial_.nodes(); ++node) {
      turns.emplace(std::max(free_at_[node], supply(node, 0)), node);
      rate += 1 / trial_.durations[node].mean();
    }
    double least_mean = infinity;
    for (const Durations& durations : trial_.durations) least_mean = std::min(least_mean, durations.mean());
    double end = now_;
    while (rows > 0) {
      const auto [time, node] = turns.top();
      turns.pop();
      const double mean = trial_.durations[node].mean();
      if (mean > least_mean + (real(rows - 1) / rate)) {
        rate -= 1 / mean;
        continue;
      }
      --rows;
      turns.emplace(free_at_[node] = trial_.finish(node, job_, 1, time), node);
      end = std::max(end, free_at_[node]);
    }
    return end + delay_;
  }

  // What the master sees of the jobs before this one.
  std::vector<Queued> queue() {
    const auto is_over = [&](const Past& past) {
      return cancels() ? past.end <= now_ : std::ranges::all_of(past.stints, [&](const Stint& stint) {
        return stint.finish <= now_ || stint.finish == infinity;
      });
    };
    std::erase_if(pasts_, is_over);
    std::vector<Queued> queue;
    for (const Past& past : pasts_) {
      Queued& job = queue.emplace_back(Queued{.needed = past.rows, .loads = {}, .left = {}});
      for (const auto& [rows, start, finish] : past.stints) {
        const bool is_begun = start < now_ && finish < infinity;
        job.needed -= finish <= now_ ? rows : 0;
        job.loads.push_back(finish <= now_ ? 0 : rows);
        job.left.push_back(finish > now_ && is_begun ? rows * (finish - now_) / (finish - start) : job.loads.back());
      }
    }
    return queue;
  }

  Plan make_plan(double rows) {
    if (scheme_.kind < Kind::one_shot) return plan_for(scheme_, trial_.durations, rows, random_);
    std::vector<double> starts(trial_.nodes());
    if (scheme_.kind == Kind::queue_based) {
      for (const Queued& job : queue()) {
        for (std::size_t node = 0; node < starts.size(); ++node)
          starts[node] += job.left[node] * trial_.durations[node].mean();
      }
    } else {
      starts = starts_with_cancellation(trial_.durations, queue());
    }
    const auto divide = [&](std::span<const Stake> stakes) {
      std::vector<double> claims = consensus_ ? consensus_->run(stakes, random_).claims : exact_claims(stakes);
      claims.resize(stakes.size());  // zeros if they never agreed
      return claims;
    };
    return plan_of_loads(theorem_1_loads(trial_.durations, starts, rows, divide), rows);
  }

  void note_cost(const Plan& plan, double rows) {
    ++planned_;
    // Dynamic allocation has no tasks. It sends each row when it is needed, so it stores the matrix exactly once.
    if (plan.tasks.empty()) run_.storage += 1;
    for (std::size_t node = 0; node < plan.tasks.size(); ++node) run_.storage += plan.rows_of(node) / rows;
    run_.survives = std::min(run_.survives, plan.survives());
  }

  Trial trial_;
  const Scheme& scheme_;
  Random random_;
  double delay_;
  Pipe sink_out_;
  std::vector<Pipe> links_in_;
  std::vector<double> free_at_;  // by node
  std::optional<AgreementRun> consensus_;
  std::deque<Past> pasts_;  // for the schemes that look at queues
  std::size_t job_ = 0;
  double now_ = 0;  // the arrival time of job_
  std::size_t planned_ = 0;
  Run run_;
};

}  // namespace

Run run_baseline(Trial trial, const Scheme& scheme, const Pulse& pulse) {
  return Baseline(std::move(trial), scheme).run(pulse);
}

}  // namespace prorata::simulator
