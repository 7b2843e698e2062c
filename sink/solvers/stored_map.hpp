#pragma once

#include <vector>

#include "prorata/analysis.hpp"
#include "sink/solvers/linear_map.hpp"

// Stored matrices as the solvers see them. A map refers to the client and the report, which counts its products.
namespace prorata {

// Its `noise` is that of a matrix whose Frobenius norm is 1.
LinearMap map_of(Client& client, const StoredMatrix& a, bool is_transposed, SolverReport& report);

// The moments of all columns, with exactly no scatter for one that is constant but for rounding. Throws InputError if
// the matrix is complex, or has an entry that is not finite.
std::vector<Moments> finite_moments(Client& client, const StoredMatrix& a, const SolverOptions& options,
                                    SolverReport& report);

// (A - 1 means^T) diag(weights), without forming it. `moments` are those of A's columns.
LinearMap standardised(const LinearMap& a, const std::vector<Moments>& moments, const Eigen::VectorXd& means,
                       const Eigen::VectorXd& weights);

}  // namespace prorata
