#include "tools/monitor/job_history.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/numbers.hpp"

namespace prorata::monitor {
namespace {

// Between two waves, or while it agrees again after a loss, a call has no job open on any agent.
constexpr double pause_seconds_max = 3;

// A call that has run for less, and has been repeated, is not shown on its own, since it would only flicker.
constexpr double brief_seconds = 1;

constexpr double progress_max = 0.99;  // until it is done, since parity and further attempts add to the work

void add_summary(JobPicture& picture, const telemetry::CallSummary& summary, std::span<const AgentPicture> agents) {
  picture.state = summary.has_succeeded() ? JobState::done : JobState::ended;
  picture.seconds = summary.seconds();
  if (summary.has_succeeded()) picture.progress = 1;
  picture.lost.assign(summary.lost().begin(), summary.lost().end());
  for (std::size_t agent = 0; agent < agents.size(); ++agent) {
    const auto rebuilt =
        std::ranges::find(summary.rebuilt(), agents[agent].status.name, &telemetry::CallSummary::Rebuilt::holder);
    if (rebuilt == summary.rebuilt().end()) continue;
    auto lane = std::ranges::lower_bound(picture.lanes, agent, {}, &Lane::agent);
    if (lane == picture.lanes.end() || lane->agent != agent)
      lane = picture.lanes.insert(lane, {.agent = agent, .batches = {}});
    lane->blocks_rebuilt = rebuilt->blocks();
  }
}

// Of calls that are alike, the one with the greatest merit stands for all.
auto merit_of(const JobPicture& job) { return std::pair(job.state == JobState::done, job.started); }

bool stands_alone(const JobPicture& job) { return job.state != JobState::done && job.seconds >= brief_seconds; }

}  // namespace

void JobHistory::note(const std::string& agent, const telemetry::Observations& seen, double time) {
  // What the agent no longer lists has ended there.
  for (auto& [id, job] : jobs_) {
    if (const auto found = job.records.find(agent); found != job.records.end()) found->second.set_is_open(false);
  }
  for (const telemetry::JobRecord& record : seen.jobs()) {
    Job& job = jobs_.try_emplace(record.id(), Job{.started = time - record.age(), .records = {}}).first->second;
    job.records[agent] = record;
  }
  series_[agent].assign(seen.series().begin(), seen.series().end());
}

std::vector<JobPicture> JobHistory::take_pictures(std::span<const AgentPicture> agents, double time) {
  std::vector<JobPicture> pictures;
  pictures.reserve(jobs_.size());
  for (const auto& [id, job] : jobs_) pictures.push_back(picture_of(id, job, agents, time));
  std::ranges::sort(pictures, std::greater<>(), merit_of);

  // A call that has lost an agent is not hidden by later ones that have not.
  std::set<std::tuple<std::string, std::string, std::vector<std::string>>> kinds;
  std::vector<JobPicture> shown;
  for (JobPicture& job : pictures) {
    if (!stands_alone(job) && !kinds.emplace(job.client, job.title, job.lost).second) continue;
    if (job.state == JobState::done && job.lost.empty()) count_repeats(job);
    shown.push_back(std::move(job));
  }
  std::ranges::sort(shown, {},
                    [](const JobPicture& job) { return std::pair(job.state != JobState::running, -job.started); });
  shown.resize(std::min(shown.size(), kept_max));
  // A forgotten call that is still running comes back with the next Snapshot.
  std::erase_if(jobs_, [&](const auto& entry) { return std::ranges::count(shown, entry.first, &JobPicture::id) == 0; });
  return shown;
}

void JobHistory::count_repeats(JobPicture& job) const {
  std::uint64_t count = 0;
  double seconds = 0;
  for (const auto& [agent, all] : series_) {
    for (const telemetry::Series& series : all) {
      if (series.client() != job.client || series.title() != job.title) continue;
      count += series.count();
      seconds += series.seconds();
    }
  }
  if (count == 0) return;
  job.count = count;
  job.mean_seconds = seconds / real(count);
}

JobPicture JobHistory::picture_of(const std::string& id, const Job& job, std::span<const AgentPicture> agents,
                                  double time) {
  const telemetry::JobRecord& any = job.records.begin()->second;
  JobPicture picture{.id = id,
                     .title = any.title(),
                     .state = JobState::ended,
                     .started = job.started,
                     .lanes = {},
                     .client = any.client()};
  const telemetry::CallSummary* summary = nullptr;
  double work_part = 0;
  bool is_open = false;
  for (std::size_t agent = 0; agent < agents.size(); ++agent) {
    const auto found = job.records.find(agents[agent].status.name);
    if (found == job.records.end()) continue;
    const telemetry::JobRecord& record = found->second;
    if (record.has_summary()) summary = &record.summary();
    picture.lanes.push_back({.agent = agent, .batches = {record.batches().begin(), record.batches().end()}});
    picture.progress = std::max(picture.progress, record.progress());
    picture.seconds = std::max(picture.seconds, record.open_until());
    work_part += record.work_part();
    is_open = is_open || (record.is_open() && agents[agent].state < State::silent);
    if (record.is_open() && agents[agent].state == State::down) picture.lost.push_back(found->first);
  }
  if (work_part > 0) picture.progress = std::min(work_part, progress_max);
  // The agents' own jobs end without a summary.
  const bool is_pausing = !picture.client.empty() && time - (job.started + picture.seconds) < pause_seconds_max;
  if (is_open || is_pausing) picture.state = JobState::running;
  if (summary != nullptr) add_summary(picture, *summary, agents);
  picture.mean_seconds = picture.seconds;
  return picture;
}

}  // namespace prorata::monitor
