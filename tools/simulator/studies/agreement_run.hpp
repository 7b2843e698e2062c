#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "consensus/water_filling.hpp"
#include "tools/simulator/studies/trial.hpp"

namespace prorata::simulator {

struct Agreed {
  double seconds = infinity;  // until all had their claims; infinite if they gave up
  std::size_t rounds = 0;     // in all passes, of the agent with most
  std::size_t messages = 0;   // sent by all, lost or not
  std::vector<double> claims{};
};

// Simulates one water-filling among any number of agents, with only the agent's WaterFilling and Repeats.
class AgreementRun {
 public:
  static constexpr std::size_t rounds_max = 20'000;

  AgreementRun(const Overlay& overlay, sim::NetworkConditions network, double tolerance);

  [[nodiscard]] Agreed run(std::span<const Stake> stakes, Random& random) const;
  [[nodiscard]] std::size_t diameter() const { return diameter_; }

  // Called whenever an agent has taken a step, with the claim that its present ratio implies.
  std::function<void(std::size_t agent, double seconds, std::size_t round, double claim)> on_round;

 private:
  class State;

  struct Link {
    std::uint32_t to = 0;
    std::uint32_t in_link = 0;  // the link's index among the in-links of `to`
  };

  std::vector<std::vector<Link>> links_;
  std::vector<std::size_t> in_degrees_;
  std::size_t diameter_;
  sim::NetworkConditions network_;
  double tolerance_;
};

// What the claims should be: all who take part would finish together.
std::vector<double> exact_claims(std::span<const Stake> stakes);

}  // namespace prorata::simulator
