#pragma once

#include "prorata/reports.hpp"
#include "sink/session.hpp"

namespace prorata {

// A times X, with both in the sink's memory. If more agents are lost than the code tolerates, the rest agree
// again on the missing rows, so it completes while any one of them lives.
Task<Product> multiply(Session& session, MatrixView a, MatrixView x);

}  // namespace prorata
