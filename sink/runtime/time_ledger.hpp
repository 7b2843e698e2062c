#pragma once

#include <array>
#include <cstdint>

#include "base/time.hpp"
#include "prorata/reports.hpp"
#include "wire/job_messages.hpp"

namespace prorata {

// Where several stages overlap, the time counts for the one that is last in this list.
enum class TimedStage : std::uint8_t { agreeing, awaiting_agents, reading, preparing, checking };

// Divides the time of one operation among its stages, for a report. It only measures, and nothing is decided by it.
class TimeLedger {
 public:
  using Clock = Instant (*)();

  // Marks a stage for as long as it lives.
  class Scope {
   public:
    Scope(TimeLedger& ledger, TimedStage stage) : ledger_(ledger), stage_(stage) { ledger_.count(stage_, 1); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { ledger_.count(stage_, -1); }

   private:
    TimeLedger& ledger_;
    TimedStage stage_;
  };

  // One holder's part in a job, up to its last result.
  struct Service {
    double seconds = 0;
    AgentTimes times{};
    std::size_t inline_bytes = 0;  // of X, which were on their way before the agent knew of the job
    std::size_t result_bytes = 0;
  };

  // Without this call, as in a simulation, nothing is measured.
  void start(Clock clock);
  void add(const Service& service);
  [[nodiscard]] Timing timing();

  std::size_t bytes_sent = 0;
  std::size_t bytes_received = 0;

 private:
  static constexpr std::size_t stages = 5;

  void count(TimedStage stage, int change);
  void catch_up();

  Clock clock_ = nullptr;
  Instant counted_until_;
  std::array<int, stages> open_{};
  std::array<double, stages> seconds_{};
  Timing of_holders_;  // in no unit: only its proportions count
};

}  // namespace prorata
