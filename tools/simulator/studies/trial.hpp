#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/random.hpp"
#include "tools/simulator/studies/scenario.hpp"

namespace prorata::simulator {

struct Sample {
  double arrival = 0;
  double delay = infinity;  // until it was complete; infinite if it never was
  double coded = 0;         // the fraction of its result that had to be decoded
};

// The results of one scheme in one repetition.
struct Run {
  std::vector<Sample> samples;      // by job
  double storage = 0;               // in multiples of the matrix; the mean over the jobs
  std::size_t survives = SIZE_MAX;  // how many nodes, whichever they are, every job could lose
};

// Long runs call this now and then, with how far they are. It may throw to end them.
using Pulse = std::function<void(double fraction)>;

// One repetition's jobs and machines. Every scheme gets a copy, and so meets the same arrivals, speeds and faults.
class Trial {
 public:
  struct Job {
    std::size_t rows = 0;
    std::optional<double> gap;  // since the previous arrival; none if it arrives when the previous job ends
  };

  Trial(const Case& of_case, std::uint64_t of_seed);

  // When `node` is done with `rows` of a job if it begins at `start`; infinite if it never is.
  double finish(std::size_t node, std::size_t job, double rows, double start);

  [[nodiscard]] std::size_t nodes() const { return durations.size(); }
  [[nodiscard]] double row_bytes() const { return real(shape.depth * sizeof(double)); }
  [[nodiscard]] double result_row_bytes() const { return real(shape.columns * sizeof(double)); }
  [[nodiscard]] double x_bytes() const { return row_bytes() * real(shape.columns); }

  const Case& setting;
  std::uint64_t seed;
  JobShape shape;
  std::vector<Durations> durations;  // by node
  std::vector<Job> jobs;

 private:
  double undisturbed_seconds(std::size_t node, std::size_t job, double rows);

  std::vector<Random> draws_;  // by node
};

// A link that carries one thing at a time.
class Pipe {
 public:
  explicit Pipe(double bandwidth) : bandwidth_(bandwidth) {}

  // Returns when the last byte has passed both pipes. Sending and receiving overlap.
  static double carry(Pipe& from, Pipe& to, double bytes, double now);

 private:
  double bandwidth_;
  double free_at_ = 0;
};

}  // namespace prorata::simulator
