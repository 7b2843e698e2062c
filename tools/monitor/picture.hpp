#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "prorata/reports.hpp"
#include "wire/stamp.hpp"
#include "wire/telemetry.hpp"
#include "wire/telemetry.pb.h"
#include "wire/trouble.hpp"

// All that the monitors show of a cluster at one moment. Times of day are seconds since 1970.
namespace prorata::monitor {

enum class State : std::uint8_t { settled, agreeing, silent, down };
const char* name_of(State state);
const char* remark_on(Storing storing);  // such as ", drained", to follow an agent's state; empty if it stores

struct AgentPicture {
  AgentStatus status;  // for a silent agent, the last one known
  State state = State::down;
  std::vector<telemetry::OutLink> links;
  double work_share = 0;                   // its part of the work done lately
  Trouble trouble = Trouble::unreachable;  // if it is down
};

// One agent's load over some seconds.
struct AgentLoad {
  double utilisation = 0;  // the fraction of the time in which it computed
  double bytes_per_second = 0;
  double memory = 0;  // at the end
};

struct Load {
  double time = 0;  // at the end
  double products_per_second = 0;
  double gflops = 0;
  std::vector<std::optional<AgentLoad>> agents;  // nullopt where nothing is known
};

struct LoadPicture {
  std::vector<Load> history;  // oldest first, at equal steps
  Load now;
  std::string bottleneck;  // a sentence; empty if the cluster is idle
};

struct Point {
  double round = 0;
  double value = 0;
};

struct Curve {
  std::size_t agent = 0;
  std::vector<Point> points;  // the agent's ratio divided by the agreed ratio
};

struct AgreementPicture {
  std::string id;
  bool is_for_job = false;
  bool settled = false;
  double age = 0;
  std::uint64_t rounds = 0;
  std::vector<Curve> curves;
  std::vector<Point> spread;  // between the highest and the lowest curve, wherever it is not zero
};

// One agent's row in a job's timeline.
struct Lane {
  std::size_t agent = 0;
  std::vector<telemetry::BatchRecord> batches;
  std::size_t blocks_rebuilt = 0;
};

enum class JobState : std::uint8_t { running, done, ended };
const char* name_of(JobState state);

// One call of a client, with all of its waves and attempts. Where a call was repeated, the latest stands for all.
struct JobPicture {
  std::string id;
  std::string title;
  JobState state = JobState::running;  // `ended`: given up, or the agents' own maintenance
  double started = 0;
  double seconds = 0;
  double progress = 0;
  std::vector<Lane> lanes;
  std::string client{};  // empty for the agents' own maintenance
  std::vector<std::string> lost{};
  std::uint64_t count = 1;  // of such calls by this client
  double mean_seconds = 0;
};

struct EventPicture {
  double time = 0;
  double first_seen = 0;
  Level level = Level::notice;
  std::string text;
  std::vector<std::string> witnesses;  // the agents that logged it; none if the monitor saw it itself

  [[nodiscard]] std::string sentence() const;
};

struct Picture {
  std::uint64_t looks = 0;  // the number of Snapshots taken so far
  double time = 0;
  std::string cluster;
  bool settled = false;
  std::vector<std::string> warnings;
  std::vector<AgentPicture> agents;
  std::vector<AgreementPicture> agreements;  // the standing one, then the latest for a job
  std::vector<JobPicture> jobs;              // running ones first, then the newest
  std::vector<MatrixInfo> matrices;          // the most endangered first
  std::vector<EventPicture> events;          // oldest first
  LoadPicture load;
};

}  // namespace prorata::monitor
