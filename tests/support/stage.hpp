#pragma once

#include <doctest/doctest.h>

#include <numeric>
#include <optional>
#include <vector>

#include "tools/simulator/engine/world.hpp"

namespace prorata::test {

// A simulated cluster for tests that script one story.
class Stage : public sim::World {
 public:
  explicit Stage(const std::vector<double>& speeds, OverlayKind overlay = OverlayKind::exponential)
      : World(machines_of(speeds), generate_overlay(overlay, speeds.size()), 1) {}

  [[nodiscard]] std::vector<std::size_t> everyone_but(std::initializer_list<std::size_t> absent = {}) const {
    std::vector<std::size_t> present(agents());
    std::iota(present.begin(), present.end(), 0);
    for (const std::size_t agent : absent) std::erase(present, agent);
    return present;
  }

  bool settles(const std::vector<std::size_t>& group, Duration limit = 5s) {
    return run_until([&] { return have_settled(group); }, limit);
  }

  void up() {
    start_all();
    REQUIRE(settles(everyone_but()));
  }

  // Runs one operation on a sink to its end, and returns or throws what it does.
  template <typename Begin>
  auto call(std::size_t sink, Begin begin) {
    using Result = decltype(begin(std::declval<Session&>()).result());
    std::optional<std::conditional_t<std::is_void_v<Result>, bool, Result>> result;
    submit(sink, [&](Session& session) { return keep(begin(session), result); });
    const bool has_ended = run_until([&] { return !is_busy(sink); }, 1h);
    REQUIRE(has_ended);
    return std::move(result).value();  // NOLINT(bugprone-unchecked-optional-access): or run_until threw
  }

  static Task<void> keep(Task<void> task, std::optional<bool>& has_ended) {
    co_await task;
    has_ended = true;
  }
  template <typename T>
  static Task<void> keep(Task<T> task, std::optional<T>& result) {
    result = co_await task;
  }

 private:
  static std::vector<sim::Machine> machines_of(const std::vector<double>& speeds) {
    std::vector<sim::Machine> machines;
    machines.reserve(speeds.size());
    for (const double speed : speeds) machines.push_back({.speed = speed, .believed_speed = speed});
    return machines;
  }
};

}  // namespace prorata::test
