#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "config/document.hpp"

namespace prorata::simulator {

// The distribution of a node's seconds per row: `shift` plus an exponential tail, or piecewise linear by `knots`.
struct Durations {
  struct Knot {
    double probability = 0;
    double seconds = 0;
  };

  double shift = 0;
  double tail = 0;  // the mean of the exponential part
  std::vector<Knot> knots{};
  std::size_t rows_per_draw = 0;  // 0: one draw holds for all of a node's part in a job

  [[nodiscard]] double at(double probability) const;
  [[nodiscard]] double mean() const;
  [[nodiscard]] double least() const { return at(0); }
};

// Durations as a scenario gives them. Where the shift is a range, each node draws its own in each repetition.
struct DurationModel {
  Durations least;
  double shift_range = 0;
  double tail_per_shift = 0;

  [[nodiscard]] Durations at(double place_in_range) const;
};

// `row_seconds` is what the node's capacity implies, if it has one. Both throw InputError with the place.
DurationModel read_durations(const Value& value, std::optional<double> row_seconds);
DurationModel read_block_times(const Value& block_times);  // as in `status --json`

double read_seconds(const Value& value);

}  // namespace prorata::simulator
