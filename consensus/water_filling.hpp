#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "consensus/ratio_consensus.hpp"
#include "topology/digraph.hpp"

namespace prorata {

inline constexpr double job_tolerance = 1e-3;
inline constexpr double standing_tolerance = 1e-4;
inline constexpr double early_tolerance = 0.05;  // finer than any agent knows its backlog

// One agent's input to water-filling.
struct Stake {
  double rate = 0;     // work per second
  double backlog = 0;  // seconds of work already queued
  double demand = 0;   // work injected here
};

struct Claim {
  double work = 0;
  double margin = 0;  // by how much `work` may exceed the exact solution
};

// One agent's state in a water-filling that may not have settled.
struct Estimate {
  double rate = 0;
  double backlog = 0;
  double finish = 0;  // its current estimate of T
};

// Splits a demand so that all agents would finish at the same time T. A run of RatioConsensus finds
//
//     T = (demand + sum of rate_i * backlog_i) / sum of rate_i,   and agent i claims rate_i * (T - backlog_i).
//
// An agent whose backlog exceeds T withdraws: it opens a further pass, in which its rate is 0 and it only relays.
class WaterFilling {
 public:
  WaterFilling(Position position, Stake stake, double tolerance);

  // receive() and advance() work as in RatioConsensus.
  bool receive(std::size_t in_link, std::uint64_t pass, const Push& push);
  [[nodiscard]] bool advance();

  // The new stake takes effect in the next pass, whichever agent opens that.
  void revise(Stake stake) { next_stake_ = stake; }
  void open_next_pass() { open_pass(pass_ + 1); }

  [[nodiscard]] std::uint64_t pass() const { return pass_; }
  [[nodiscard]] const Stake& stake() const { return stake_; }
  [[nodiscard]] const Push& push() const { return consensus_.push(); }
  [[nodiscard]] std::optional<double> estimate() const { return consensus_.estimate(); }
  [[nodiscard]] std::optional<Claim> claim() const;

 private:
  void open_pass(std::uint64_t pass);

  Position position_;
  double tolerance_;
  Stake stake_;
  Stake next_stake_;
  std::uint64_t pass_ = 0;
  RatioConsensus consensus_;
};

// Whether the claims of one pass sum to the demand within their margins. Normalising them without this
// test would hide a broken consensus.
bool claims_cover(std::span<const Claim> claims, double demand);

// The claims at the agents' current estimates, if their errors sum to at most `early_tolerance` of the demand. The sink
// sees all estimates, so it knows this many rounds before the stopping rule fires.
std::optional<std::vector<Claim>> early_claims(std::span<const Estimate> estimates, double demand);

// The claims by the standing shares, if those are as close to the solution as early_claims() must be. That is so on an
// idle cluster whose rates have not drifted, which then need not wait for a single round.
std::optional<std::vector<Claim>> standing_claims(std::span<const Estimate> estimates, std::span<const double> shares,
                                                  double demand);

// The claims by the standing shares or by the current estimates, whichever would end sooner, if no others could end
// `patience` seconds before them. They may be far from the solution, but a short job loses more by waiting for that.
std::optional<std::vector<Claim>> best_claims_so_far(std::span<const Estimate> estimates,
                                                     std::span<const double> shares, double demand, double patience);

// Simulates a job's water-filling among equal agents on perfect links, and counts the rounds, up to `rounds_max`.
std::optional<std::size_t> rounds_to_settle(const Digraph& links, std::size_t rounds_max);

}  // namespace prorata
