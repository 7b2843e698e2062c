#include "base/text.hpp"

#include <doctest/doctest.h>

#include <vector>

#include "base/numbers.hpp"
#include "base/time.hpp"

namespace prorata {

TEST_CASE("users' text cannot steer a terminal or forge a log line") {
  CHECK(printable("a\x1b[2Jb\nc") == "a\\x1b[2Jb\\x0ac");
  CHECK(printable("größe 行列") == "größe 行列");
  CHECK(printable("\xc2\x9b") == "\\xc2\\x9b");  // a control character of its own
  CHECK(printable("\xc0\xaf\xff") == "\\xc0\\xaf\\xff");
  CHECK(is_valid_name("../a b{}%s"));
  CHECK_FALSE(is_valid_name(""));
  CHECK_FALSE(is_valid_name(std::string(201, 'a')));
}

TEST_CASE("only a near word is suggested") {
  const std::vector<std::string> keys{"name", "address", "capacity"};
  CHECK(nearest("adress", keys) == "address");
  CHECK(nearest("Capacty", keys) == "capacity");
  CHECK_FALSE(nearest("colour", keys));
}

TEST_CASE("sizes saturate instead of wrapping") {
  CHECK(saturating_product({3, 5, 7}) == 105);
  CHECK(saturating_product({SIZE_MAX, SIZE_MAX, 0}) == 0);
  CHECK(saturating_product({std::size_t{1} << 32, std::size_t{1} << 32}) == std::size_t{1} << 60);
  CHECK(format_bytes(1536 * kibibyte) == "1.5 MiB");
}

TEST_CASE("time asleep does not count") {
  AwakeClock clock;
  const Instant start = clock.read(Instant(10s));
  CHECK(clock.read(Instant(10100ms)) - start == 100ms);
  const Instant woken = clock.read(Instant(1h));
  CHECK(woken - start == 100ms + AwakeClock::longest_gap);
  CHECK(clock.to_real(woken + 1s) == Instant(1h + 1s));
}

}  // namespace prorata
