#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>

#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

// Works out rates from the agents' running totals, for the last quarter of an hour.
class LoadHistory {
 public:
  static constexpr double length_seconds = 15 * 60;
  static constexpr double step_seconds = 5;
  static constexpr double now_seconds = 4;  // over which the present rates are taken

  void note(const std::string& agent, const telemetry::Observations& seen, double time);

  [[nodiscard]] std::set<std::string> known_agents() const;
  [[nodiscard]] LoadPicture picture(std::span<const AgentPicture> agents, bool has_running_job, double time) const;

  // An agent's totals at a time of day.
  struct Sample {
    double time = 0;
    telemetry::Totals totals;
  };

 private:
  struct Track {
    std::deque<Sample> samples;  // their sums go on across restarts
    telemetry::Totals carried;   // from the agent's earlier lives
  };

  std::map<std::string, Track> tracks_;
};

}  // namespace prorata::monitor
