#pragma once

#include "tools/simulator/studies/trial.hpp"

namespace prorata::simulator {

// prorata itself: the shipped agents and sinks, in the fault simulation's world. A matrix is one zero for each row,
// and batches and messages take the time that the real shapes would.
Run run_cluster(Trial trial, const Scheme& scheme, const Pulse& pulse);

}  // namespace prorata::simulator
