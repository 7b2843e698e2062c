#include "sink/solvers/block_lanczos.hpp"

#include <algorithm>

#include "sink/solvers/factorisations.hpp"

namespace prorata {
namespace {

using Eigen::MatrixXd;

// A few columns more than are wanted speed up the last of those. The kernels take four at a time, and eight cost little
// more than one.
Eigen::Index width_for(Eigen::Index count) { return std::max<Eigen::Index>((count + 7) / 4 * 4, 8); }

// The columns of the basis before a restart. More of them save products, but the sink's own work grows as their cube.
Eigen::Index capacity_for(Eigen::Index width, Eigen::Index height) {
  constexpr Eigen::Index columns_wanted = 320;
  constexpr Eigen::Index entries_max = Eigen::Index{1} << 26;  // 512 MiB
  const Eigen::Index blocks = std::min(std::max<Eigen::Index>(columns_wanted / width, 6), entries_max / height / width);
  return std::min(std::max<Eigen::Index>(blocks, 3) * width, height);
}

// Golub, Luk and Overton's block Lanczos bidiagonalisation of a tall A. It grows orthonormal bases U and V with
//
//     A V = U T,    A^T U = V T^T + (the next block of V) C (the last block of the identity)^T
//
// where T is small. The singular triplets of T approximate those of A, and C gives their residuals at no cost. Only V
// is kept and reorthogonalised, which Simon and Zha showed to be enough. So the long side takes the memory of two
// blocks.
class BlockLanczos {
 public:
  BlockLanczos(const LinearMap& a, const SvdRequest& request, Random& random)
      : a_(a),
        request_(request),
        random_(random),
        width_(std::min(width_for(request.count), a.columns)),
        v_(a.columns, capacity_for(width_, a.columns)),
        next_(extend_basis(v_.leftCols(0), Block::Zero(a.columns, width_), 1, random)) {}

  TruncatedSvd run() {
    for (std::size_t iteration = 1;; ++iteration) {
      step();
      const Triplets ritz = singular_triplets(t_, request_.count, request_.tolerance);
      const Eigen::ArrayXd residuals = (c_ * ritz.left.bottomRows(c_.cols())).colwise().norm();
      const Eigen::ArrayXd relative = residuals / ritz.values.array().max(a_.noise);
      const Eigen::ArrayXd open = (residuals <= a_.noise).select(0, relative);  // further steps would only chase noise
      if (request_.observe) request_.observe(iteration, open.maxCoeff());
      const bool has_converged = open.maxCoeff() <= request_.tolerance;
      if (has_converged || iteration >= request_.iterations_max) {
        const auto is_negligible = ritz.values.array() <= a_.negligible();
        return {.values = is_negligible.select(0, ritz.values),
                .residuals = is_negligible.select(0, relative),
                .right = v_.leftCols(t_.cols()) * ritz.right.leftCols(request_.count),
                .iterations = iteration,
                .has_converged = has_converged};
      }
      if (t_.cols() + next_.cols() > v_.cols()) restart(ritz.right.leftCols(width_));
    }
  }

 private:
  void step() {
    const Eigen::Index before = t_.cols();
    const Eigen::Index width = next_.cols();
    v_.middleCols(before, width) = next_;
    t_.conservativeResizeLike(MatrixXd::Zero(before + width, before + width));
    Block image = a_.times(next_);
    if (before > 0) {
      t_.block(before - c_.cols(), before, c_.cols(), width) = c_.transpose();
      image.noalias() -= u_ * c_.transpose();
    }
    u_ = std::move(image);
    t_.bottomRightCorner(width, width) = orthonormalise(u_);
    if (t_.cols() == a_.columns) {  // V spans everything, so T has A's singular values
      c_ = MatrixXd::Zero(1, width);
      return;
    }
    const Block back = a_.transpose_times(u_);
    next_ = extend_basis(v_.leftCols(t_.cols()), back, a_.noise / 16, random_);
    c_ = next_.transpose() * back;
  }

  void restart(const MatrixXd& best) {
    next_ = v_.leftCols(t_.cols()) * best;
    t_.resize(0, 0);
  }

  const LinearMap& a_;
  const SvdRequest& request_;
  Random& random_;
  Eigen::Index width_;
  MatrixXd v_;  // as many of its columns count as `t_` has
  Block next_;
  Block u_;  // only its last block
  MatrixXd t_;
  MatrixXd c_;
};

}  // namespace

TruncatedSvd truncated_svd(const LinearMap& a, const SvdRequest& request) {
  Random random(request.seed);
  const bool is_wide = a.rows < a.columns;
  const LinearMap tall = is_wide ? a.transposed() : a;
  TruncatedSvd svd = BlockLanczos(tall, request, random).run();
  const Eigen::Index rank = (svd.values.array() > 0).count();
  MatrixXd right(a.columns, request.count);
  if (is_wide && rank > 0) {
    Block vectors = a.transpose_times(svd.right.leftCols(rank));
    orthonormalise(vectors);
    right.leftCols(rank) = vectors;
  } else if (!is_wide) {
    right = svd.right;
  }
  // The vectors beyond the rank have come out of rounding errors. Those that follow from the seed are repeatable.
  Random again(~request.seed);
  if (const Eigen::Index missing = request.count - rank; missing > 0)
    right.rightCols(missing) = extend_basis(right.leftCols(rank), Block::Zero(a.columns, missing), 1, again);
  svd.right = std::move(right);
  return svd;
}

}  // namespace prorata
