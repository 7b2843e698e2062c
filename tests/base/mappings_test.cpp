#include "base/mappings.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <new>

namespace prorata {
namespace {

constexpr std::byte mark{7};

void use_and_free(std::size_t size) { std::ranges::fill(map_or_reuse(size).span(), mark); }

// Fresh pages hold zeros.
std::size_t reused_mebibytes(const Bytes& bytes) {
  std::size_t count = 0;
  for (std::size_t offset = 0; offset < bytes.size(); offset += mebibyte)
    count += bytes.span()[offset] == mark ? 1U : 0U;
  return count;
}

}  // namespace

TEST_CASE("freed mappings are used again, within the limit and without raising the peak") {
  keep_spare_mappings(16 * mebibyte);
  use_and_free(8 * mebibyte);
  SUBCASE("by one buffer of about that size") {
    const Bytes first = map_or_reuse(10 * mebibyte);
    CHECK(reused_mebibytes(first) == 8);
    CHECK(reused_mebibytes(map_or_reuse(8 * mebibyte)) == 0);
  }
  SUBCASE("which keeps only the pages that it needs") {
    CHECK(reused_mebibytes(map_or_reuse(6 * mebibyte)) == 6);
    CHECK(reused_mebibytes(map_or_reuse(8 * mebibyte)) == 6);
  }
  SUBCASE("a fresh mapping takes their place") {
    const Bytes fresh = map_fresh(8 * mebibyte);
    CHECK(reused_mebibytes(fresh) == 0);
    CHECK(reused_mebibytes(map_or_reuse(8 * mebibyte)) == 0);
  }
  SUBCASE("not beyond the limit") {
    use_and_free(20 * mebibyte);
    CHECK(reused_mebibytes(map_or_reuse(20 * mebibyte)) == 0);
  }
  SUBCASE("nor once it is lowered") {
    keep_spare_mappings(4 * mebibyte);
    CHECK(reused_mebibytes(map_or_reuse(8 * mebibyte)) == 0);
  }
  keep_spare_mappings(0);
}

TEST_CASE("a mapping of absurd size is refused") { CHECK_THROWS_AS(map_or_reuse(SIZE_MAX), std::bad_alloc); }

}  // namespace prorata
