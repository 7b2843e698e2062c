#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/storage/commit_participant.hpp"
#include "config/cluster.hpp"
#include "sink/runtime/session.hpp"

namespace prorata {

// The sink inside an agent. It settles entries that were prepared and then left in doubt, and on the first members of
// the view it also repairs and rebalances. It works in rounds, each with the members as they were at its start.
class Maintenance {
 public:
  // The second one waits much longer, so it acts only where the first does not.
  static constexpr std::size_t schedulers_on_duty = 2;

  Maintenance(Member self, MaintenanceSettings maintenance, Store& store, CommitParticipant& commits, Outbox& outbox,
              Instant now);
  Maintenance(const Maintenance&) = delete;
  Maintenance& operator=(const Maintenance&) = delete;
  ~Maintenance() = default;

  void revise(const MaintenanceSettings& maintenance);
  void receive(const Message& answer);
  void step(const View& view, std::size_t own_index, std::uint64_t& logical_time, Instant now);

  [[nodiscard]] Instant wake_at() const { return wake_at_; }

  // By name, as of its last round: how many more holders a matrix could lose, at least. Empty while it is not on duty.
  [[nodiscard]] const std::map<std::string, int>& margins() const { return margins_; }

 private:
  using Statuses = std::map<std::string, Status>;  // by node

  enum class Need : std::uint8_t {
    none,
    repair,
    relief,  // a holder stores more than its memory budget allows
    newcomer,
    drift,
  };

  // What it has seen of one matrix.
  struct Case {
    Entry::Rank rank;
    Need need = Need::none;
    Instant since;
    Duration backoff{};
    std::size_t room = 0;  // on all agents together, when that was last raised
  };

  void follow(const View& view);
  [[nodiscard]] bool has_work() const;
  void begin_round(const View& view, std::uint64_t logical_time);
  Task<void> round(Session& session);
  Task<void> settle(Session& session, Entry entry);
  Task<void> tend(Session& session, std::string name, Need need);
  [[nodiscard]] std::optional<std::string> most_urgent(const Statuses& statuses);
  [[nodiscard]] Need need_of(const Entry& entry, const Statuses& statuses);
  [[nodiscard]] std::optional<Duration> wait_for(Need need) const;
  [[nodiscard]] bool has_been_absent_for(const std::string& node, Duration time) const;
  [[nodiscard]] bool is_in_doubt(const Prepared& prepared) const;

  Member self_;
  MaintenanceSettings settings_;
  Store& store_;
  CommitParticipant& commits_;
  Outbox& outbox_;
  Instant started_;
  Instant now_;
  std::optional<ViewId> view_;
  std::size_t own_index_ = 0;
  std::map<std::string, Instant> seen_until_;  // by node; never, for a member
  std::map<std::string, Case> cases_;          // by name
  std::map<std::string, int> margins_;
  std::size_t room_ = 0;  // on all agents together, as of its last round
  Instant round_at_;
  Instant wake_at_ = never;
  std::optional<Session> session_;
  std::optional<Task<void>> round_;
};

}  // namespace prorata
