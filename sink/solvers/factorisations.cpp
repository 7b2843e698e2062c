#include "sink/solvers/factorisations.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>
#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace prorata {

using Eigen::MatrixXd;

Spectrum eigenpairs(const MatrixXd& symmetric) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(symmetric);
  return {.values = solver.eigenvalues().reverse(), .vectors = solver.eigenvectors().rowwise().reverse()};
}

// The eigenvectors of the Gram matrix come some thirty times faster than Jacobi's SVD, but squaring drowns small
// values.
Triplets singular_triplets(const MatrixXd& square, Eigen::Index exact, double tolerance) {
  const auto [squares, right] = eigenpairs(square.transpose() * square);
  if (100 * std::numeric_limits<double>::epsilon() * squares[0] < std::min(tolerance, 1e-7) * squares[exact - 1]) {
    const MatrixXd images = square * right.leftCols(exact);
    return {.values = images.colwise().norm(), .left = images.colwise().normalized(), .right = right};
  }
  const Eigen::JacobiSVD<MatrixXd, Eigen::NoQRPreconditioner> svd(square, Eigen::ComputeFullU | Eigen::ComputeFullV);
  return {.values = svd.singularValues().head(exact), .left = svd.matrixU().leftCols(exact), .right = svd.matrixV()};
}

// Cholesky QR is two matrix products, and so much faster on a tall block than Householder's reflections. It loses
// orthogonality as the square of the condition number, so it is only for columns that are far from dependent.
MatrixXd orthonormalise(Block& block) {
  constexpr double squared_condition_max = 1e3;
  const Eigen::Index width = block.cols();
  const MatrixXd gram = block.transpose() * block;
  const Eigen::VectorXd norms = gram.diagonal().cwiseSqrt();
  if (norms.minCoeff() > 0) {
    const Eigen::VectorXd squares = eigenpairs(gram.cwiseQuotient(norms * norms.transpose())).values;
    if (squares[0] < squared_condition_max * squares[width - 1]) {
      MatrixXd r = gram.llt().matrixU();
      const MatrixXd inverse = r.triangularView<Eigen::Upper>().solve(MatrixXd::Identity(width, width));
      block *= inverse;
      return r;
    }
  }
  const Eigen::HouseholderQR<MatrixXd> qr(block);
  block = qr.householderQ() * MatrixXd::Identity(block.rows(), width);
  return qr.matrixQR().topRows(width).triangularView<Eigen::Upper>();
}

// Block Gram-Schmidt, repeated until a pass changes little. Adding noise first keeps the columns from being exactly
// dependent, when no number of passes would help.
Block extend_basis(const Eigen::Ref<const MatrixXd>& basis, const Block& block, double noise, Random& random) {
  constexpr int passes_max = 6;
  const double amplitude = noise / std::sqrt(static_cast<double>(block.rows()));
  Block added = block.leftCols(std::min(block.cols(), basis.rows() - basis.cols()));
  for (double& entry : std::span(added.data(), static_cast<std::size_t>(added.size())))
    entry += random.uniform(-amplitude, amplitude);
  for (int pass = 0; pass < passes_max; ++pass) {
    added -= basis * (basis.transpose() * added);
    const MatrixXd r = orthonormalise(added);
    if (pass > 0 && r.diagonal().cwiseAbs().minCoeff() > 0.9) break;
  }
  return added;
}

}  // namespace prorata
