#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "prorata/client.hpp"
#include "sink/formats/array.hpp"

namespace prorata {

struct Design;

enum class Method : std::uint8_t { lsqr, gradient_descent };

struct FitOptions {
  Method method = Method::lsqr;
  std::optional<double> tolerance{};
  std::optional<std::size_t> iterations_max{};
  std::function<void(std::size_t iteration, double gradient)> observe{};
};

struct Fit {
  double intercept = 0;
  std::vector<std::pair<std::string, double>> coefficients{};  // by name
  std::optional<double> r_squared{};                           // none for a constant target
  std::size_t rows = 0;
  std::size_t iterations = 0;
  std::size_t products = 0;
  double gradient = 0;
  bool has_converged = false;
  double seconds = 0;  // of the iterations, without storing the matrix
  std::vector<std::string> warnings{};
};

// Least squares with an intercept, of one column of a table on all the others.
class Regression {
 public:
  // Validates the table and keeps a standardised copy. Throws InputError.
  Regression(const Array& table, const std::string& target, bool skip_incomplete);

  // Stores the matrix under a temporary name, which is removed however the call ends.
  [[nodiscard]] Fit fit(Client& client, const FitOptions& options) const;

 private:
  std::shared_ptr<const Design> design_;
};

}  // namespace prorata
