#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "prorata/client.hpp"

// Principal components and least squares. Both are series of checked products, so an agent that is lost on the way
// changes the answer only by rounding. They take real matrices, and throw what the client's calls throw.
namespace prorata {

struct Iteration {
  std::size_t number = 0;
  double error = 0;     ///< what is compared with the tolerance
  double fraction = 0;  ///< of the digits that the tolerance asks for
};

struct SolverOptions {
  std::optional<double> tolerance{};
  std::optional<std::size_t> iterations_max{};
  std::function<void(const Iteration&)> observe{};  ///< it may throw, to cancel
  bool is_transposed = false;                       ///< the stored matrix stands for its transpose
  std::vector<std::string> names{};                 ///< of the columns; by default their numbers, from `first_number`
  std::size_t first_number = 1;                     ///< of rows and columns, in names and messages
  bool names_flags = false;                         ///< whether messages spell options as the command's flags
};

/// How a solver has fared. One that has not converged still gives what it has.
struct SolverReport {
  bool has_converged = false;
  std::size_t iterations = 0;
  std::size_t products = 0;
  double seconds = 0;  ///< without storing the matrix
  std::vector<std::string> warnings{};
  std::vector<std::string> caveats{};  ///< as in a Report
};

struct PcaOptions {
  std::size_t components = 1;
  bool center = true;  ///< without it, and without `scale`, this is a truncated SVD
  bool scale = false;  ///< divides each column that varies by its standard deviation
  std::uint64_t seed = 0;
  SolverOptions solver{};  ///< the tolerance is for each component's residual, over its singular value
};

/// With B for the centred and scaled matrix, B is close to `scores` times `components`. All is in float64.
struct Pca {
  Matrix scores;      ///< rows x k
  Matrix components;  ///< k x columns, orthonormal; the largest entry of each is positive
  std::vector<double> singular_values;
  std::vector<double> explained_variance;  ///< their squares, over rows - 1
  std::vector<double> explained_variance_ratio;
  std::vector<double> residuals;  ///< each bounds the relative error of its singular value
  std::vector<double> means;      ///< what was subtracted from each column
  std::vector<double> scales;     ///< what each was then divided by
  SolverReport report;
};

/// The matrix is neither copied nor made dense.
Pca pca(Client& client, const StoredMatrix& a, const PcaOptions& options);
/// Stores `a` for the length of the call.
Pca pca(Client& client, const MatrixView& a, const PcaOptions& options);

enum class FitMethod : std::uint8_t { lsqr, gradient_descent };

struct FitOptions {
  FitMethod method = FitMethod::lsqr;
  double ridge =
      0;  ///< times the sum of the squared coefficients, without the intercept, is added to the squared error
  std::optional<bool> standard_errors{};  ///< by default, unless they are costly
  std::string target_name = "y";
  SolverOptions solver{};

  // Only for a dense matrix that is not stored:
  bool skip_incomplete = false;  ///< leaves out rows with an entry that is not finite
  /// These columns become indicators, one for each value but the least. A column's values are 0, 1 and so on if it has
  /// a list of their names here.
  std::map<std::size_t, std::vector<std::string>> categorical{};
};

/// What is undefined, or was not computed, is NaN.
struct FitTerm {
  std::string name;
  double coefficient = 0;
  double standard_error = std::numeric_limits<double>::quiet_NaN();
  double t = standard_error;
  double p = standard_error;  ///< two-sided
};

struct Fit {
  FitTerm intercept;
  std::vector<FitTerm> terms{};
  std::size_t rows = 0;
  std::optional<double> r_squared{};  ///< none for a constant target
  std::optional<std::size_t> residual_degrees_of_freedom{};
  std::optional<double> residual_standard_error{};
  std::string standard_errors_note{};  ///< why some or all are missing, if they are
  double gradient = 0;                 ///< relative, as the tolerance is
  SolverReport report{};
};

/// Least squares with an intercept. `y` is one column, with an entry for each row of `x`.
Fit regress(Client& client, const StoredMatrix& x, const MatrixView& y, const FitOptions& options = {});
/// Stores `x` for the length of the call. A dense one of float64 or float32 is first centred and scaled in a copy,
/// which keeps the digits of columns whose means are far larger than their spreads.
Fit regress(Client& client, const MatrixView& x, const MatrixView& y, const FitOptions& options = {});

}  // namespace prorata
