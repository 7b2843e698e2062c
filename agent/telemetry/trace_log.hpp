#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "base/time.hpp"
#include "wire/messages.hpp"

namespace prorata {

// The course of an agent's last few agreements. One lasts only milliseconds, so nobody could watch it live.
class TraceLog {
 public:
  static constexpr std::size_t kept_of_each_kind = 2;  // standing, and for jobs
  static constexpr std::size_t points_max = 128;       // a longer agreement keeps every second round, and so on

  // `gossip` is what the agent pushes while it holds `ratio`.
  void note(const Gossip& gossip, double ratio, Instant now);

  [[nodiscard]] std::vector<Trace> traces(Instant now) const;

 private:
  struct Kept {
    Trace trace;
    Instant started;
    std::uint64_t stride = 1;
  };

  Kept& find_or_add(const Gossip& gossip, Instant now);

  std::deque<Kept> kept_;
};

}  // namespace prorata
