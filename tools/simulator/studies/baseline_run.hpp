#pragma once

#include "tools/simulator/studies/trial.hpp"

namespace prorata::simulator {

// Runs a baseline as its paper has it: a master that knows and decides everything at once, and nodes that serve jobs in
// order. Only matrix data takes time on the links, and nothing is lost on them.
Run run_baseline(Trial trial, const Scheme& scheme, const Pulse& pulse);

}  // namespace prorata::simulator
