#include "consensus/rate_model.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"

namespace prorata {
namespace {

constexpr double memory_seconds = 3;  // of work, over which an observation fades by a factor e
constexpr double stretch_seconds = 0.3;
constexpr double plain_change = 1.5;    // as a factor
constexpr double prior_seconds = 0.01;  // the weight of what was believed before any observation

// A shorter sample would measure the call's overhead, not the machine.
constexpr double shortest_sample_seconds = 50e-6;
constexpr double launches_in_a_sample = 10;

// Up to this many columns a matrix product takes as long as moving its left operand does.
constexpr std::size_t columns_for_free = 16;

// Converting narrow entries takes as long as this many more columns.
constexpr double columns_for_converting = 2;

// Up to about this many columns, agents use their own kernels and not BLAS.
constexpr std::size_t thin_columns_max = 32;

// Reading the right operand from memory takes as long as this many more rows.
constexpr std::size_t rows_for_reading_x = 16;

// Reading a sparse entry and finding its row of X take as long as this many more columns in float64.
constexpr double columns_for_indexing = 6;
// Rates relative to float64 matrix work on a typical core, for nodes that are not measured.
constexpr Rates typical{1, 2, 0.125, 0.25, 1, 2, 0.25};

}  // namespace

WorkKind work_kind(Precision precision, std::size_t columns) {
  if (columns == 1) return precision == Precision::float64 ? WorkKind::vector64 : WorkKind::vector32;
  if (columns <= thin_columns_max) return precision == Precision::float64 ? WorkKind::thin64 : WorkKind::thin32;
  return precision == Precision::float64 ? WorkKind::matrix64 : WorkKind::matrix32;
}

double work_of(std::size_t rows, std::size_t depth, std::size_t columns) {
  return 2 * real(rows) * real(depth) * real(columns == 1 ? 1 : std::max(columns, columns_for_free));
}

double work_of(Storage storage, Precision precision, std::size_t rows, std::size_t depth, std::size_t columns) {
  if (storage == storage_of(precision)) return work_of(rows, depth, columns);
  const double bytes = real(size_of(storage)) / real(size_of(precision));
  const double of_vector = std::max(bytes, 1.0 / 4);  // converting the entries bounds the gain
  const double of_matrix = std::max(real(columns) + columns_for_converting, bytes * real(columns_for_free));
  return 2 * real(rows) * real(depth) * (columns == 1 ? of_vector : of_matrix);
}

double work_of_call(Storage storage, Precision precision, std::size_t rows, std::size_t depth, std::size_t columns) {
  return work_of(storage, precision, rows + (columns == 1 ? 0 : rows_for_reading_x), depth, columns);
}

double sparse_work_of(Precision precision, std::size_t entries, std::size_t columns) {
  return 2 * real(entries) * (columns_for_indexing + (real(columns * size_of(precision)) / sizeof(double)));
}

void RateModel::Recent::add(double expected_seconds, double seconds) {
  for (Sums* sums : {&all_, &stretch_}) {
    sums->expected_seconds += expected_seconds;
    sums->seconds += seconds;
  }
  if (stretch_.seconds < stretch_seconds) return;
  const double change = stretch_.expected_seconds / stretch_.seconds / speed(1);
  if (std::max(change, 1 / change) > plain_change) all_ = stretch_;
  stretch_ = {};
}

void RateModel::Recent::fade(double by_seconds) {
  const double kept = std::exp(-by_seconds / memory_seconds);
  all_.expected_seconds *= kept;
  all_.seconds *= kept;
}

double RateModel::Recent::speed(double prior) const {
  const double prior_weight = std::max(0.0, prior_seconds - all_.seconds);
  return (all_.expected_seconds + (prior * prior_weight)) / (all_.seconds + prior_weight);
}

RateModel::RateModel(const Rates& at_start)
    : at_start_(at_start), overall_at_start_(rate_at_start(WorkKind::matrix64)) {}

// Most GPUs are dozens of times slower in float64 than in float32, yet bound by memory on a stored matrix in either.
// By their float64 rate they would get hardly any of it. One without float64 must not get more than its host can do.
RateModel RateModel::of_accelerator(const Rates& at_start, double launch_seconds, bool has_float64) {
  RateModel model(at_start);
  model.launch_seconds_ = launch_seconds;
  if (has_float64)
    model.overall_at_start_ = std::max(model.overall_at_start_, model.rate_at_start(WorkKind::matrix32) / 2);
  return model;
}

RateModel RateModel::pinned(double capacity) {
  Rates rates = typical;
  for (double& rate : rates) rate *= capacity;
  RateModel model(rates);
  model.pinned_ = true;
  return model;
}

void RateModel::observe(WorkKind kind, double work, double seconds) {
  const double expected_seconds = work / rate_at_start(kind);
  if (expected_seconds < std::max(shortest_sample_seconds, launches_in_a_sample * launch_seconds_) || seconds <= 0)
    return;
  // Every kind fades, so a kind of work that has not run lately comes to follow the overall speed.
  for (Recent& recent : by_kind_) recent.fade(seconds);
  overall_.fade(seconds);
  overall_.add(expected_seconds, seconds);
  by_kind_.at(static_cast<std::size_t>(kind)).add(expected_seconds, seconds);
}

void RateModel::forget_observations() {
  overall_ = {};
  by_kind_ = {};
}

double RateModel::rate(std::optional<WorkKind> kind) const {
  if (pinned_) return rate_at_start(kind.value_or(WorkKind::matrix64));
  return kind ? observed_rate(*kind) : overall_at_start_ * overall_.speed(1);
}

double RateModel::observed_rate(WorkKind kind) const {
  return rate_at_start(kind) * by_kind_.at(static_cast<std::size_t>(kind)).speed(overall_.speed(1));
}

}  // namespace prorata
