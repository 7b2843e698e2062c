#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "prorata/matrix.hpp"

namespace prorata {

// A vector product is bound by memory and a matrix product by arithmetic, so each kind of work has its own rate. The
// numbers go on the wire.
enum class WorkKind : std::uint8_t {
  matrix64 = 0,
  matrix32 = 1,
  vector64 = 2,
  vector32 = 3,
  thin64 = 4,
  thin32 = 5,
  sparse = 6
};
inline constexpr std::size_t work_kinds = 7;

WorkKind work_kind(Precision precision, std::size_t columns);

// The work in a (rows x depth) by (depth x columns) product, in floating-point operations.
double work_of(std::size_t rows, std::size_t depth, std::size_t columns);

// The same for entries in `storage`. Where memory bounds a product, a narrow entry is less work than a wide one.
double work_of(Storage storage, Precision precision, std::size_t rows, std::size_t depth, std::size_t columns);

// work_of() plus the fixed cost of one BLAS call, so that small batches do not make a machine seem slow.
double work_of_call(Storage storage, Precision precision, std::size_t rows, std::size_t depth, std::size_t columns);

// The work in so many entries of a sparse matrix, in the same units. Its kind is WorkKind::sparse.
double sparse_work_of(Precision precision, std::size_t entries, std::size_t columns);

using Rates = std::array<double, work_kinds>;  // work per second, indexed by WorkKind

// How fast an agent is: a measurement at start-up, corrected by the wall time of its real work.
class RateModel {
 public:
  explicit RateModel(const Rates& at_start);

  // For a node with a declared `capacity`, in work per second. rate() then ignores all observations.
  static RateModel pinned(double capacity);

  // For a device such as a GPU, on which even the smallest batch takes `launch_seconds`.
  static RateModel of_accelerator(const Rates& at_start, double launch_seconds, bool has_float64);

  void observe(WorkKind kind, double work, double seconds);
  void forget_observations();

  [[nodiscard]] bool is_pinned() const { return pinned_; }

  // The rate to claim by; without a kind, the overall one, in terms of float64 matrix work.
  [[nodiscard]] double rate(std::optional<WorkKind> kind = std::nullopt) const;

  // The measured rate, even if pinned. The agent sizes its batches by this.
  [[nodiscard]] double observed_rate(WorkKind kind) const;
  [[nodiscard]] double rate_at_start(WorkKind kind) const { return at_start_.at(static_cast<std::size_t>(kind)); }
  [[nodiscard]] double launch_seconds() const { return launch_seconds_; }

 private:
  // Recent speed divided by speed at start-up, averaged over a few seconds of work. If the latest stretch of work
  // differs plainly from the average, it replaces the average.
  class Recent {
   public:
    void add(double expected_seconds, double seconds);
    void fade(double by_seconds);
    [[nodiscard]] double speed(double prior) const;

   private:
    struct Sums {
      double expected_seconds = 0;
      double seconds = 0;
    };

    Sums all_;
    Sums stretch_;
  };

  Rates at_start_;
  double overall_at_start_;
  double launch_seconds_ = 0;
  bool pinned_ = false;
  Recent overall_;
  std::array<Recent, work_kinds> by_kind_;
};

}  // namespace prorata
