#pragma once

#include "base/random.hpp"
#include "sink/solvers/linear_map.hpp"

// The dense linear algebra that the sink does itself. It is all in one file because Eigen's is slow to compile.
namespace prorata {

// Descending values, and a column of `vectors` for each.
struct Spectrum {
  Eigen::VectorXd values;
  Eigen::MatrixXd vectors;
};

Spectrum eigenpairs(const Eigen::MatrixXd& symmetric);

// The leading singular triplets of a square matrix.
struct Triplets {
  Eigen::VectorXd values;
  Eigen::MatrixXd left;   // for the `exact` ones
  Eigen::MatrixXd right;  // for all
};
// The first `exact` of them have residuals well within `tolerance` times their values, or else at rounding level.
Triplets singular_triplets(const Eigen::MatrixXd& square, Eigen::Index exact, double tolerance);

// Replaces `block` by the Q of its QR factorisation, and returns R. It must be at least as tall as it is wide.
Eigen::MatrixXd orthonormalise(Block& block);

// Orthonormal columns that are orthogonal to `basis`, and with it span `block`, to within `noise`. Where that leaves a
// choice they are random. They are as many as `block` has, unless the space has room only for fewer.
Block extend_basis(const Eigen::Ref<const Eigen::MatrixXd>& basis, const Block& block, double noise, Random& random);

}  // namespace prorata
