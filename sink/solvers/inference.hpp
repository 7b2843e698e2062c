#pragma once

#include "sink/solvers/design.hpp"

// How well the data determine a fit. `a` has the design's standardised features as its columns.
namespace prorata {

// Fills in the standard errors, t and p values and degrees of freedom, or the note that says why not, and warns of
// columns that depend on each other. `residual` is the norm of the fit's residual, in the target's own units.
void add_inference(const Design& design, const LinearMap& a, double residual, const FitOptions& options, Fit& fit);

}  // namespace prorata
