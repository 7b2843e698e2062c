#pragma once

#include <cmath>

#include "base/random.hpp"
#include "tests/support/matrices.hpp"
#include "tools/simulator/engine/world.hpp"

namespace prorata::test {

inline double log_uniform(Random& random, double low, double high) {
  return low * std::pow(high / low, random.uniform());
}

inline Duration some_time(Random& random, Duration most) { return from_seconds(random.uniform(0, to_seconds(most))); }

inline sim::World random_world(Random& random, std::size_t agents, bool is_memory_tight) {
  std::vector<sim::Machine> machines(agents);
  for (sim::Machine& machine : machines) {
    machine.speed = log_uniform(random, 3e3, 1e5);
    machine.is_pinned = random.chance(0.5);
    machine.believed_speed = machine.speed * log_uniform(random, 0.5, 2);
    if (is_memory_tight) machine.memory = random.between(16, 24) * kibibyte;
  }
  const auto kind = static_cast<OverlayKind>(random.below(4));
  const Overlay overlay = kind == OverlayKind::custom ? random_overlay(random, agents) : generate_overlay(kind, agents);
  return {machines, overlay, random.next()};
}

// Each kind of trouble is there half of the time.
inline sim::NetworkConditions random_network(Random& random, double loss_max) {
  const auto sometimes = [&](double most) { return random.chance(0.5) ? random.uniform(0, most) : 0; };
  return {.delay = from_seconds(log_uniform(random, 1e-4, 2e-2)),
          .jitter = from_seconds(sometimes(0.03)),
          .loss = sometimes(loss_max),
          .duplication = sometimes(0.2),
          .corruption = sometimes(0.03)};
}

// Blocks, or frees, every link between two processes whose bits in `sides` differ.
inline void set_partition(sim::World& world, std::uint64_t sides, bool on) {
  const auto side = [&](std::size_t process) { return (sides >> (process % 64)) & 1; };
  for (std::size_t from = 0; from < world.processes(); ++from) {
    for (std::size_t to = 0; to < world.processes(); ++to) {
      if (side(from) != side(to)) world.set_blocked(from, to, on);
    }
  }
}

}  // namespace prorata::test
