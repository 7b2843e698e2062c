#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/runtime/status.hpp"
#include "tools/monitor/job_history.hpp"
#include "tools/monitor/load_history.hpp"
#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

// Turns a series of Snapshots into Pictures. It knows agents by name, so the cluster file may change in between.
class Observer {
 public:
  static constexpr std::size_t events_max = 200;

  // `time` is when the questions went out. Answers follow at once, while a silent agent holds the Snapshot up.
  [[nodiscard]] Picture take(const Snapshot& look, double time);
  void note(double time, Level level, std::string text, const std::string& witness = "");

  // The last pass of the standing agreement that was seen settled.
  [[nodiscard]] std::optional<std::uint64_t> settled_pass() const { return settled_pass_; }
  [[nodiscard]] std::set<std::string> known_agents() const { return load_.known_agents(); }  // for look()

 private:
  struct Known {
    AgentPicture picture;
    std::vector<telemetry::Trace> traces;
    double recent_work = 0;
    std::uint64_t last_event = 0;
    double last_event_time = 0;
  };

  void take_answer(Known& known, const AgentStatus& status, const Inspection& answer, double time);
  void take_silence(Known& known, const AgentStatus& status, bool is_lost, double time);
  void note_settling(const Snapshot& look, double time);

  std::uint64_t looks_ = 0;
  double looked_at_ = 0;
  std::map<std::string, Known> known_;
  JobHistory jobs_;
  LoadHistory load_;
  std::vector<EventPicture> events_;
  ViewId settled_view_;
  std::optional<std::uint64_t> settled_pass_;
};

}  // namespace prorata::monitor
