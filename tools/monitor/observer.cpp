#include "tools/monitor/observer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "tools/monitor/convergence.hpp"

namespace prorata::monitor {
namespace {

// Agents that log the same text within this many seconds have seen one event.
constexpr double same_event_seconds = 2;

}  // namespace

Picture Observer::take(const Snapshot& look, double time) {
  looked_at_ = time;
  Picture picture;
  std::map<std::string, Known> listed;
  std::vector<AgentTraces> traces;
  std::vector<double> work;
  double all_work = 0;
  for (NodeId node = 0; node < look.status.agents.size(); ++node) {
    const AgentStatus& status = look.status.agents[node];
    Known& known = listed[status.name] = std::move(known_[status.name]);
    if (const std::optional<Inspection>& answer = look.inspections[node]) {
      take_answer(known, status, *answer, time);
    } else {
      take_silence(known, status, look.is_lost[node], time);
      known.picture.trouble = look.troubles[node];
    }
    picture.agents.push_back(known.picture);
    traces.push_back({.traces = known.traces, .are_current = known.picture.state != State::down});
    all_work += work.emplace_back(known.recent_work);
  }
  known_ = std::move(listed);
  note_settling(look, time);

  for (NodeId node = 0; node < work.size() && all_work > 0; ++node)
    picture.agents[node].work_share = work[node] / all_work;
  for (const bool for_job : {false, true}) {
    if (auto agreement = picture_agreement(traces, for_job)) picture.agreements.push_back(std::move(*agreement));
  }
  picture.looks = ++looks_;
  picture.time = time;
  picture.settled = look.status.settled;
  picture.warnings = look.status.warnings;
  picture.jobs = jobs_.take_pictures(picture.agents, time);
  picture.load =
      load_.picture(picture.agents, std::ranges::count(picture.jobs, JobState::running, &JobPicture::state) > 0, time);
  picture.matrices = look.matrices;
  std::ranges::stable_sort(picture.matrices, {}, [](const MatrixInfo& matrix) {
    return std::pair(matrix.state == MatrixState::whole, matrix.can_lose);
  });
  picture.events = events_;
  return picture;
}

void Observer::note(double time, Level level, std::string text, const std::string& witness) {
  const auto is_the_same = [&](const EventPicture& event) {
    return !event.witnesses.empty() && std::abs(event.time - time) < same_event_seconds && event.text == text &&
           std::ranges::count(event.witnesses, witness) == 0;
  };
  auto event = witness.empty() ? events_.end() : std::ranges::find_if(events_, is_the_same);
  if (event == events_.end()) {
    event = events_.insert(std::ranges::upper_bound(events_, time, {}, &EventPicture::time),
                           {.time = time,
                            .first_seen = std::max(time, looked_at_),
                            .level = level,
                            .text = std::move(text),
                            .witnesses = {}});
  }
  if (!witness.empty()) event->witnesses.push_back(witness);
  if (events_.size() > events_max) events_.erase(events_.begin());
}

void Observer::take_answer(Known& known, const AgentStatus& status, const Inspection& answer, double time) {
  if (looks_ > 0 && known.picture.state == State::down) note(time, Level::notice, status.name + " is up");
  const telemetry::Observations& seen = *answer.observations;
  known.picture = {.status = status,
                   .state = answer.status.settled ? State::settled : State::agreeing,
                   .links = {seen.links().begin(), seen.links().end()}};
  known.traces.assign(seen.traces().begin(), seen.traces().end());
  known.recent_work = seen.recent_work();
  jobs_.note(status.name, seen, time);
  load_.note(status.name, seen, time);
  for (const telemetry::Event& event : seen.events()) {
    // An agent that has restarted numbers its events from 1 again.
    const double happened = time - event.age();
    if (event.sequence() <= known.last_event && happened < known.last_event_time + same_event_seconds) continue;
    known.last_event = event.sequence();
    known.last_event_time = happened;
    note(happened, static_cast<Level>(event.level()), event.text(), status.name);
  }
}

void Observer::take_silence(Known& known, const AgentStatus& status, bool is_lost, double time) {
  if (known.picture.state != State::down && !is_lost) {
    known.picture.state = State::silent;
    return;
  }
  if (known.picture.state != State::down)
    note(time, Level::warning, fmt::format("{} is down: {}", status.name, status.trouble));
  known.picture = {.status = status, .state = State::down, .links = {}};
  known.recent_work = 0;
}

void Observer::note_settling(const Snapshot& look, double time) {
  if (!look.status.settled) return;
  std::uint64_t rounds = 0;
  double age = infinity;  // of the agreement, which may be from long before this monitor started
  const Status* any = nullptr;
  for (const std::optional<Inspection>& answer : look.inspections) {
    if (!answer) continue;
    any = &answer->status;
    rounds = std::max(rounds, any->rounds);
    for (const telemetry::Trace& trace : answer->observations->traces()) {
      if (!trace.is_for_job()) age = std::min(age, trace.age());
    }
  }
  if (any == nullptr) return;
  settled_pass_ = any->pass;
  if (std::exchange(settled_view_, any->view) == any->view) return;
  note(age < infinity ? time - age : time, Level::notice,
       fmt::format("shares agreed among {} in {}", format_count(any->members.size(), "agent"),
                   format_count(rounds, "round")));
}

}  // namespace prorata::monitor
