#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

// The agents' records of recent jobs, kept after the agents have forgotten them or died.
class JobHistory {
 public:
  static constexpr std::size_t kept_max = 16;

  void note(const std::string& agent, const telemetry::JobRecord& record, double time);
  void forget_old_jobs();

  // A job counts as running only if an agent that still answers says so.
  [[nodiscard]] std::vector<JobPicture> pictures(std::span<const AgentPicture> agents) const;

 private:
  struct Job {
    double started = 0;
    std::map<std::string, telemetry::JobRecord> records;  // by agent
  };

  static JobPicture picture_of(const std::string& id, const Job& job, std::span<const AgentPicture> agents);

  std::map<std::string, Job> jobs_;  // by id
};

}  // namespace prorata::monitor
