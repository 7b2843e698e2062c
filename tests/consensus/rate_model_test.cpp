#include "consensus/rate_model.hpp"

#include <doctest/doctest.h>

namespace prorata {
namespace {

void work_at(RateModel& model, WorkKind kind, double rate, double seconds) {
  for (int step = 0; step < 20; ++step) model.observe(kind, rate * seconds / 20, seconds / 20);
}

}  // namespace

TEST_CASE("the overall rate follows how any kind of work compares with its own start") {
  RateModel model({40e9, 80e9, 4e9, 8e9, 30e9, 60e9});
  CHECK(model.rate() == 40e9);
  work_at(model, WorkKind::vector64, 1e9, 1);
  CHECK(model.rate() == doctest::Approx(10e9));
  CHECK(model.rate(WorkKind::vector64) == doctest::Approx(1e9));
  CHECK(model.rate(WorkKind::matrix32) == doctest::Approx(20e9));

  work_at(model, WorkKind::matrix64, 30e9, 4);
  CHECK(model.rate() == doctest::Approx(30e9).epsilon(0.02));
}

TEST_CASE("kinds that are both practised keep their own rates") {
  RateModel model({40e9, 80e9, 4e9, 8e9, 30e9, 60e9});
  for (int turn = 0; turn < 10; ++turn) {
    work_at(model, WorkKind::vector64, 1e9, 0.2);
    work_at(model, WorkKind::matrix64, 40e9, 0.2);
  }
  CHECK(model.rate(WorkKind::vector64) == doctest::Approx(1e9));
  CHECK(model.rate(WorkKind::matrix64) == doctest::Approx(40e9));
}

TEST_CASE("tiny products teach nothing, and a capacity pins what is claimed") {
  RateModel measured({40e9, 80e9, 4e9, 8e9, 30e9, 60e9});
  for (int step = 0; step < 10'000; ++step) measured.observe(WorkKind::matrix64, 100, 1e-4);
  CHECK(measured.rate() == 40e9);

  RateModel pinned = RateModel::pinned(3e9);
  work_at(pinned, WorkKind::matrix64, 30e9, 2);
  CHECK(pinned.rate() == 3e9);
  CHECK(pinned.rate(WorkKind::matrix64) == 3e9);
  CHECK(pinned.observed_rate(WorkKind::matrix64) == doctest::Approx(30e9));
}

TEST_CASE("an accelerator's batches that are mostly launch teach nothing, and float32 can set its overall rate") {
  const Rates rates{500e9, 30e12, 200e9, 400e9, 500e9, 6e12, 400e9};
  CHECK(RateModel::of_accelerator(rates, 1e-3, false).rate() == 500e9);
  RateModel gpu = RateModel::of_accelerator(rates, 1e-3, true);
  CHECK(gpu.rate() == 15e12);
  CHECK(gpu.rate(WorkKind::matrix64) == 500e9);
  for (int step = 0; step < 1000; ++step) gpu.observe(WorkKind::vector64, 200e9 * 1e-3, 2e-3);
  CHECK(gpu.rate() == 15e12);
  for (int step = 0; step < 100; ++step) gpu.observe(WorkKind::vector64, 200e9 * 0.02, 0.04);
  CHECK(gpu.rate() == doctest::Approx(7.5e12));
}

}  // namespace prorata
