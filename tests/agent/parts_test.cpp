#include <doctest/doctest.h>

#include <algorithm>

#include "agent/daemon/blas_choice.hpp"
#include "agent/jobs/batch_size.hpp"
#include "agent/storage/store.hpp"

namespace prorata {
namespace {

Entry entry(const std::string& name, Stamp version, bool removed = false) {
  return {.name = name, .version = version, .removed = removed, .parts = {}};
}

}  // namespace

TEST_CASE("only a fallback kernel on a capable CPU is replaced") {
  CHECK(better_blas_kernel("Prescott", {.avx2 = true, .avx512 = true}) == "SkylakeX");
  CHECK(better_blas_kernel("Prescott", {.avx2 = true, .avx512 = false}) == "Haswell");
  CHECK_FALSE(better_blas_kernel("Prescott", {}));
  CHECK_FALSE(better_blas_kernel("Zen", {.avx2 = true, .avx512 = false}));
  CHECK_FALSE(better_blas_kernel("Cooperlake", {.avx2 = true, .avx512 = true}));
}

TEST_CASE("a batch for a device that is slow to launch lasts twenty launches") {
  const BlockFormat format{Storage::float64, 500, 1000};  // 1e6 of work with a vector
  const auto least = [&](double launch_seconds) {
    Rates rates{};
    rates.fill(1e11);
    const RateModel model = RateModel::of_accelerator(rates, launch_seconds, true);
    return real(batch_size(100'000, format, Precision::float64, 1, {model}).least);
  };
  CHECK(least(20e-6) == doctest::Approx(1000).epsilon(0.01));
  CHECK(least(2e-3) == doctest::Approx(4000).epsilon(0.01));
}

TEST_CASE("catalogs agree whatever the order of their entries") {
  std::vector<Entry> entries{entry("a", {1, 5}), entry("a", {2, 1}), entry("a", {2, 2}, true), entry("b", {3, 1})};
  Store reference("ada");
  for (const Entry& each : entries) reference.merge(each);
  CHECK(reference.entries().at({"a", 0}).removed);
  CHECK(reference.digest() != Store("ada").digest());
  while (std::ranges::next_permutation(entries, {}, &Entry::version).found) {
    Store store("ada");
    for (const Entry& each : entries) store.merge(each);
    CHECK(store.entries() == reference.entries());
    CHECK(store.digest() == reference.digest());
  }
}

TEST_CASE("the oldest tombstones make way, and are no news when they come round again") {
  Store store("ada");
  store.merge(entry("kept", {1, 1}));
  for (std::uint64_t i = 0; i <= Store::tombstones_max; ++i) store.merge(entry(std::to_string(i), {i + 2, 1}, true));
  CHECK(store.entries().size() == Store::tombstones_max + 1);
  CHECK(store.entries().contains({"kept", 0}));
  CHECK_FALSE(store.merge(entry("0", {2, 1}, true)));
}

}  // namespace prorata
