#include <doctest/doctest.h>

#include <algorithm>

#include "agent/daemon/blas_choice.hpp"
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
