#pragma once

#include <deque>

#include "wire/messages.hpp"

namespace prorata {

// Records an agent's last few runs of ratio consensus for monitors, since a run is too short to watch live.
class TraceLog {
 public:
  static constexpr int kept_of_each_kind = 2;  // for the standing shares, and for jobs
  static constexpr int points_max = 128;       // a longer run keeps every second round, and so on

  // `gossip` is what the agent pushes while it holds `ratio`.
  void note(const Gossip& gossip, double ratio, Instant now);
  void add_to(telemetry::Observations& observations, Instant now) const;

 private:
  struct Kept {
    std::tuple<ViewId, std::optional<Stamp>, std::uint64_t> run;  // view, job and pass
    std::shared_ptr<telemetry::Trace> trace;
    Instant started;
    std::uint64_t stride = 1;
  };

  Kept& find_or_add(const Gossip& gossip, Instant now);

  std::deque<Kept> kept_;
};

}  // namespace prorata
