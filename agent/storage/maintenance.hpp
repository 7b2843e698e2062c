#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/storage/commit_participant.hpp"
#include "agent/storage/repair_scheduler.hpp"
#include "sink/runtime/session.hpp"

namespace prorata {

// The sink inside an agent. It settles commits that their own sink has left in doubt. On the first two members of the
// view it also carries out what the RepairScheduler decides. Each round is one Session with the current members.
class Maintenance {
 public:
  // The second scheduler waits much longer, so it acts only if the first does not.
  static constexpr std::size_t schedulers_on_duty = 2;
  static constexpr std::size_t matrices_at_once = 8;

  Maintenance(Member self, MaintenanceSettings maintenance, Store& store, CommitParticipant& commits, Outbox& outbox,
              Instant now);
  Maintenance(const Maintenance&) = delete;
  Maintenance& operator=(const Maintenance&) = delete;
  ~Maintenance() = default;

  void revise(const MaintenanceSettings& maintenance);
  void receive(const Message& answer);
  void step(const View& view, std::size_t own_index, std::uint64_t& logical_time, Instant now);

  [[nodiscard]] Instant wake_at() const { return wake_at_; }

  [[nodiscard]] const std::map<std::string, int>& margins() const { return scheduler_.margins(); }

 private:
  [[nodiscard]] bool has_work() const;
  void begin_round(const View& view, std::uint64_t logical_time);
  Task<void> round(Session& session);
  Task<void> settle(Session& session, Entry entry);
  Task<void> attend_all(Session& session, std::vector<std::string> names, std::size_t room);
  Task<void> attend(Session& session, std::string name, RepairScheduler::Need need);
  Task<void> lay_out_again(Session& session, std::string name, bool is_repair);
  [[nodiscard]] bool is_in_doubt(const Prepared& prepared) const;

  Member self_;
  MaintenanceSettings settings_;
  Store& store_;
  CommitParticipant& commits_;
  Outbox& outbox_;
  RepairScheduler scheduler_;
  Instant now_;
  std::optional<ViewId> view_;
  std::size_t own_index_ = 0;
  Instant round_at_;
  Instant wake_at_ = never;
  std::optional<Session> session_;
  std::optional<Task<void>> round_;
};

}  // namespace prorata
