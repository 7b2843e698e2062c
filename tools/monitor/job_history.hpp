#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

// The agents' records of recent calls, kept after the agents have forgotten them or died.
class JobHistory {
 public:
  static constexpr std::size_t kept_max = 16;  // of those that are shown

  void note(const std::string& agent, const telemetry::Observations& seen, double time);

  // Running calls come first, and then the newest. It forgets the calls that it does not show.
  [[nodiscard]] std::vector<JobPicture> take_pictures(std::span<const AgentPicture> agents, double time);

 private:
  struct Job {
    double started = 0;
    std::map<std::string, telemetry::JobRecord> records;  // by agent
  };

  static JobPicture picture_of(const std::string& id, const Job& job, std::span<const AgentPicture> agents,
                               double time);
  void count_repeats(JobPicture& job) const;

  std::map<std::string, Job> jobs_;                               // by id
  std::map<std::string, std::vector<telemetry::Series>> series_;  // by agent
};

}  // namespace prorata::monitor
