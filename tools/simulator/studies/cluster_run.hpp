#pragma once

#include "tools/simulator/studies/trial.hpp"

namespace prorata::simulator {

// Runs prorata's own agents and sinks in a sim::World. A stand-in matrix has one zero for each row, and batches and
// messages take the time that the real shapes would.
Run run_cluster(Trial trial, const Scheme& scheme, const Pulse& pulse);

}  // namespace prorata::simulator
