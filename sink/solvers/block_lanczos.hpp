#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "sink/solvers/linear_map.hpp"

namespace prorata {

struct SvdRequest {
  Eigen::Index count = 1;  // at most the matrix's shorter side
  double tolerance = 0;    // for each residual, over its singular value
  std::size_t iterations_max = 0;
  std::uint64_t seed = 0;
  std::function<void(std::size_t iteration, double residual)> observe{};  // may be empty
};

struct TruncatedSvd {
  Eigen::VectorXd values;     // descending; exactly 0 where they are negligible
  Eigen::VectorXd residuals;  // relative to them
  Eigen::MatrixXd right;      // orthonormal columns
  std::size_t iterations = 0;
  bool has_converged = false;
};

// The largest singular values and their right vectors. An iteration is a product with A and one with its transpose.
TruncatedSvd truncated_svd(const LinearMap& a, const SvdRequest& request);

}  // namespace prorata
