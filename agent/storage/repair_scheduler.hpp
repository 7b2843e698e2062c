#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/storage/store.hpp"
#include "config/cluster.hpp"

namespace prorata {

// Decides which stored matrices get a new layout next, and when. It looks at the catalog and at the agents' statuses,
// waits until a need has lasted, takes the most endangered matrix first, and backs off after an attempt that failed.
class RepairScheduler {
 public:
  using Statuses = std::map<std::string, Status>;  // by node

  enum class Need : std::uint8_t {  // the most urgent first
    none,
    repair,    // it has less parity than it should
    relief,    // a holder stores more than its memory budget allows, or is to store nothing
    merge,     // appends have left segments that are worth merging
    newcomer,  // an agent holds none of it, although it is large enough for more holders
    drift,     // the shares have moved away from its layout
  };

  RepairScheduler(const MaintenanceSettings& settings, const Store& store, Instant now)
      : settings_(settings), store_(store), started_(now), now_(now) {}

  void set_time(Instant now) { now_ = now; }
  void follow(const View& view, bool is_on_duty);

  // Updates cases_ and margins_, and returns the names of the matrices that are due, the most urgent first. A deputy
  // waits much longer.
  [[nodiscard]] std::vector<std::string> due(const Statuses& statuses, bool is_deputy);
  void note_attempt(const std::string& name);
  void correct_margin(const MatrixInfo& matrix);

  [[nodiscard]] std::optional<Need> need_of(const std::string& name) const;
  [[nodiscard]] bool is_confirming_a_repair() const;
  [[nodiscard]] bool has_been_absent_for(const std::string& node, Duration time) const;

  // By name: how many more holders each matrix could lose, at least. Empty while this agent is not on duty.
  [[nodiscard]] const std::map<std::string, int>& margins() const { return margins_; }

 private:
  // The scheduler's record of one matrix.
  struct Case {
    Entry::Rank rank;  // of the segment that has the need
    Need need = Need::none;
    Instant since;
    Duration backoff{};
    std::size_t room = 0;  // on all agents together, when `backoff` was last raised
    std::size_t merge_bytes = 0;
    Entry::Rank merge_tried{};  // the last segment at the latest attempt to merge
  };

  [[nodiscard]] std::pair<Need, Entry::Rank> assess(const std::string& name, const Statuses& statuses);
  [[nodiscard]] Need assess(const Entry& entry, const Statuses& statuses);
  [[nodiscard]] std::optional<Duration> wait_for(const Case& seen) const;

  const MaintenanceSettings& settings_;
  const Store& store_;
  Instant started_;
  Instant now_;
  std::map<std::string, Instant> seen_until_;  // by node; `never` for a member
  std::map<std::string, Case> cases_;          // by name
  std::map<std::string, int> margins_;
  std::size_t storing_agents_ = 0;
  std::size_t room_ = 0;  // on all of those together
  std::optional<std::uint64_t>
      all_well_at_;  // the digest of the catalog and statuses, if no matrix then needed anything
};

}  // namespace prorata
