#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "prorata/analysis.hpp"

namespace prorata {

struct Design;

// regress() for a dense matrix at hand, in two steps, so that faults in the data show before any agent is needed.
class Regression {
 public:
  // Keeps a standardised copy. If `y` is a column of `x`, `target_column` says which. Throws InputError.
  Regression(const MatrixView& x, const MatrixView& y, FitOptions options,
             std::optional<std::size_t> target_column = {});

  // Stores the matrix under a temporary name, which is removed however the call ends.
  [[nodiscard]] Fit fit(Client& client) const;

 private:
  FitOptions options_;
  std::shared_ptr<const Design> design_;
};

}  // namespace prorata
