#include "consensus/water_filling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace prorata {
namespace {

Mass mass_of(const Stake& stake) {
  return {.work = (stake.rate * stake.backlog) + stake.demand, .rate = stake.rate, .demand = stake.demand};
}

double signed_claim(const Estimate& estimate) { return estimate.rate * (estimate.finish - estimate.backlog); }

std::vector<double> estimated_work(std::span<const Estimate> estimates) {
  std::vector<double> work(estimates.size());
  std::ranges::transform(estimates, work.begin(), [](const Estimate& one) { return std::max(0.0, signed_claim(one)); });
  return work;
}

std::optional<std::vector<Claim>> in_proportion(std::span<const double> weights, double demand) {
  const double total = std::reduce(weights.begin(), weights.end());
  if (total <= 0) return std::nullopt;
  std::vector<Claim> claims;
  claims.reserve(weights.size());
  for (const double weight : weights) {
    const double work = demand * weight / total;
    claims.push_back({.work = work, .margin = early_tolerance * work});
  }
  return claims;
}

// The seconds until the last agent would be done. It is infinite if one that has withdrawn is given work.
double end_of(std::span<const Claim> claims, std::span<const Estimate> estimates) {
  double end = 0;
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (claims[i].work > 0) end = std::max(end, estimates[i].backlog + (claims[i].work / estimates[i].rate));
  }
  return end;
}

}  // namespace

WaterFilling::WaterFilling(Position position, Stake stake, double tolerance)
    : position_(position),
      tolerance_(tolerance),
      stake_(stake),
      next_stake_(stake),
      consensus_(position, mass_of(stake), tolerance) {}

bool WaterFilling::receive(std::size_t in_link, std::uint64_t pass, const Push& push) {
  if (pass > pass_) open_pass(pass);
  return pass != pass_ || consensus_.receive(in_link, push);
}

bool WaterFilling::advance() {
  if (!consensus_.advance()) return false;
  const std::optional<double> finish = consensus_.result();
  if (finish && stake_.rate > 0 && *finish < stake_.backlog * (1 - 1e-12)) {
    next_stake_.rate = 0;
    open_next_pass();
    return consensus_.advance();
  }
  return true;
}

std::optional<Claim> WaterFilling::claim() const {
  const std::optional<double> finish = consensus_.result();
  if (!finish) return std::nullopt;
  return Claim{.work = stake_.rate * std::max(0.0, *finish - stake_.backlog),
               .margin = stake_.rate * *finish * tolerance_};
}

void WaterFilling::open_pass(std::uint64_t pass) {
  pass_ = pass;
  stake_ = next_stake_;
  consensus_ = RatioConsensus(position_, mass_of(stake_), tolerance_);
}

bool claims_cover(std::span<const Claim> claims, double demand) {
  Claim sum;
  for (const Claim& claim : claims) {
    sum.work += claim.work;
    sum.margin += claim.margin;
  }
  return sum.work > 0 && std::abs(sum.work - demand) <= sum.margin;
}

std::optional<std::vector<Claim>> early_claims(std::span<const Estimate> estimates, double demand) {
  double all_rate = 0;
  double balance = 0;  // the demand, if the estimates are T on average
  double claimed = 0;
  for (const Estimate& estimate : estimates) {
    all_rate += estimate.rate;
    balance += signed_claim(estimate);
    claimed += std::max(0.0, signed_claim(estimate));
  }
  const auto [lowest, highest] = std::ranges::minmax(estimates, {}, &Estimate::finish);
  const double error_max = (all_rate * (highest.finish - lowest.finish)) + std::abs(balance - demand);
  const bool is_last_pass = claimed <= (1 + early_tolerance) * demand;
  if (error_max > early_tolerance * demand || !is_last_pass) return std::nullopt;
  return in_proportion(estimated_work(estimates), demand);
}

std::optional<std::vector<Claim>> standing_claims(std::span<const Estimate> estimates, std::span<const double> shares,
                                                  double demand) {
  std::optional<std::vector<Claim>> claims = in_proportion(shares, demand);
  Mass sum{.work = demand};
  for (const Estimate& estimate : estimates) {
    sum.work += estimate.rate * estimate.backlog;
    sum.rate += estimate.rate;
  }
  if (!claims || sum.rate <= 0) return std::nullopt;
  double error = 0;
  for (std::size_t i = 0; i < estimates.size(); ++i)
    error += std::abs((*claims)[i].work - signed_claim({estimates[i].rate, estimates[i].backlog, sum.work / sum.rate}));
  if (error > early_tolerance * demand) return std::nullopt;
  return claims;
}

std::optional<std::vector<Claim>> best_claims_so_far(std::span<const Estimate> estimates,
                                                     std::span<const double> shares, double demand, double patience) {
  double all_rate = 0;
  for (const Estimate& estimate : estimates) all_rate += estimate.rate;
  const double soonest_end = std::ranges::min(estimates, {}, &Estimate::backlog).backlog + (demand / all_rate);
  std::optional<std::vector<Claim>> best;
  double best_end = soonest_end + patience;
  for (const auto& claims : {in_proportion(shares, demand), in_proportion(estimated_work(estimates), demand)}) {
    if (!claims || end_of(*claims, estimates) >= best_end) continue;
    best_end = end_of(*claims, estimates);
    best = claims;
  }
  return best;
}

std::optional<std::size_t> rounds_to_settle(const Digraph& links, std::size_t rounds_max) {
  const Digraph senders = reversed(links);
  const std::size_t hops = diameter(links);
  std::vector<WaterFilling> agents;
  agents.reserve(links.size());
  for (std::size_t i = 0; i < links.size(); ++i) {
    agents.emplace_back(Position{.in_degree = senders[i].size(), .out_degree = links[i].size(), .diameter = hops},
                        Stake{.rate = 1, .demand = i == 0 ? 1.0 : 0.0}, job_tolerance);
  }
  for (std::size_t round = 0; round <= rounds_max; ++round) {
    for (WaterFilling& agent : agents) static_cast<void>(agent.advance());
    if (std::ranges::all_of(agents, [](const WaterFilling& agent) { return agent.push().settled; })) return round;
    for (std::size_t i = 0; i < agents.size(); ++i) {
      for (std::size_t link = 0; link < senders[i].size(); ++link) {
        agents[i].receive(link, 0, agents[senders[i][link]].push());
      }
    }
  }
  return std::nullopt;
}

}  // namespace prorata
