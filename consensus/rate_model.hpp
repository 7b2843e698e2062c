#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "prorata/matrix.hpp"

namespace prorata {

// Kinds of work whose speeds differ too much to share a rate: a vector product is bound by memory, a
// matrix product by arithmetic.
enum class WorkKind : std::uint8_t { matrix64, matrix32, vector64, vector32 };
inline constexpr std::size_t work_kinds = 4;

WorkKind work_kind(Precision precision, std::size_t columns);

// The work in a (rows x depth) by (depth x columns) product, in floating-point operations.
double work_of(std::size_t rows, std::size_t depth, std::size_t columns);

using Rates = std::array<double, work_kinds>;  // work per second, indexed by WorkKind

// How fast an agent is: a measurement at start-up, corrected by the wall time of its real work.
class RateModel {
 public:
  explicit RateModel(const Rates& at_start);

  // For a node with a `capacity`, in work per second: it claims by that, whatever it observes.
  static RateModel pinned(double capacity);

  void observe(WorkKind kind, double work, double seconds);
  void forget_observations();

  [[nodiscard]] bool is_pinned() const { return pinned_; }

  // The rate to claim by; without a kind, the overall one, in terms of float64 matrix work.
  [[nodiscard]] double rate(std::optional<WorkKind> kind = std::nullopt) const;

  // The rate to plan this agent's own time by, pinned or not.
  [[nodiscard]] double observed_rate(WorkKind kind) const;
  [[nodiscard]] double rate_at_start(WorkKind kind) const { return at_start_.at(static_cast<std::size_t>(kind)); }

 private:
  // Recent speed over speed at start-up, as two sums that fade with time spent working.
  struct Recent {
    double expected_seconds = 0;
    double seconds = 0;

    void fade(double by_seconds);
    [[nodiscard]] double speed(double prior) const;
  };

  Rates at_start_;
  bool pinned_ = false;
  Recent overall_;
  std::array<Recent, work_kinds> by_kind_;
};

}  // namespace prorata
