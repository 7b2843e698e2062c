#include "tools/monitor/job_history.hpp"

#include <algorithm>

namespace prorata::monitor {

void JobHistory::note(const std::string& agent, const telemetry::JobRecord& record, double time) {
  Job& job = jobs_.try_emplace(record.id(), Job{.started = time - record.age(), .records = {}}).first->second;
  job.records[agent] = record;
}

// A forgotten job that is still running comes back with the next Snapshot.
void JobHistory::forget_old_jobs() {
  const auto start_of = [](const auto& entry) { return entry.second.started; };
  while (jobs_.size() > kept_max) jobs_.erase(std::ranges::min_element(jobs_, {}, start_of));
}

std::vector<JobPicture> JobHistory::pictures(std::span<const AgentPicture> agents) const {
  std::vector<JobPicture> pictures;
  pictures.reserve(jobs_.size());
  for (const auto& [id, job] : jobs_) pictures.push_back(picture_of(id, job, agents));
  std::ranges::sort(pictures, {},
                    [](const JobPicture& job) { return std::pair(job.state != JobState::running, -job.started); });
  return pictures;
}

JobPicture JobHistory::picture_of(const std::string& id, const Job& job, std::span<const AgentPicture> agents) {
  JobPicture picture{.id = id,
                     .title = job.records.begin()->second.title(),
                     .state = JobState::ended,
                     .started = job.started,
                     .lanes = {}};
  const telemetry::JobSummary* summary = nullptr;
  for (const auto& [agent, record] : job.records) {
    if (record.has_summary()) summary = &record.summary();
  }
  for (std::size_t agent = 0; agent < agents.size(); ++agent) {
    const std::string& name = agents[agent].status.name;
    Lane lane{.agent = agent, .batches = {}};
    if (summary != nullptr) {
      const auto rebuilt = std::ranges::find(summary->rebuilt(), name, &telemetry::JobSummary::Rebuilt::holder);
      if (rebuilt != summary->rebuilt().end()) lane.blocks_rebuilt = rebuilt->blocks();
    }
    const auto found = job.records.find(name);
    if (found != job.records.end()) {
      const telemetry::JobRecord& record = found->second;
      lane.batches.assign(record.batches().begin(), record.batches().end());
      picture.progress = std::max(picture.progress, record.progress());
      if (!lane.batches.empty()) picture.seconds = std::max(picture.seconds, lane.batches.back().end());
      if (record.is_open() && agents[agent].state < State::silent) {
        picture.state = JobState::running;
        picture.seconds = std::max(picture.seconds, record.age());
      }
    }
    if (found != job.records.end() || lane.blocks_rebuilt > 0) picture.lanes.push_back(std::move(lane));
  }
  if (summary != nullptr) {
    picture.state = JobState::done;
    picture.seconds = summary->seconds();
    picture.progress = 1;
  }
  return picture;
}

}  // namespace prorata::monitor
