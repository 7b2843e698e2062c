#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/ledger.hpp"
#include "tests/simulation/scenario.hpp"

namespace prorata::test {

// The long life of stored matrices on agents with disks. In each chapter sinks race to put, remove, grow and rebalance
// them, and perhaps to drain a node, while one disaster strikes, within the tolerance. Then the agents are left to
// heal, and each name must hold what an acknowledged write left there, or a later one: nothing acknowledged is lost,
// and nothing removed comes back.
class StorageScenario {
 public:
  explicit StorageScenario(std::uint64_t seed);

  sim::World& world() { return world_; }
  Tally run();

 private:
  static constexpr std::size_t nothing = 0;  // a matrix is identified by its number of rows; 0 means removed

  struct Write {
    std::size_t sink = 0;
    std::string name;
    std::size_t value = nothing;
    bool is_acknowledged = false;
    // After a removal that no disk recorded, an absent agent may bring back any earlier version.
    std::set<std::size_t> may_revert_to{};
  };

  void chapter();
  std::size_t begin_drain(Duration length);  // returns its sink
  Task<void> try_to_drain(Session& session, std::size_t agent);
  void stop_drained(std::size_t agent);
  void strike(Duration length);
  void lose_some(Duration when);
  void rot();
  void cut_power(Duration when);
  Task<void> act(Session& session, std::size_t sink);
  void await_healing();
  Task<void> look_if_healed(Session& session, bool& is_healed);
  Task<void> audit(Session& session);
  [[nodiscard]] std::set<std::size_t> allowed_for(const std::string& name) const;
  [[nodiscard]] bool may_revert(const std::string& name, std::size_t value) const;
  void finish(const sim::World::Operation& operation);
  void await_sinks(const std::vector<std::size_t>& sinks);
  [[nodiscard]] std::vector<std::size_t> living() const;
  [[nodiscard]] Storing storing(std::size_t agent) const { return world_.agent(agent)->status().storing; }
  [[nodiscard]] std::size_t margin() const;  // how many agents every matrix can lose

  Random random_;
  sim::World world_;
  InvariantChecker checker_;
  Workload workload_;
  Ledger ledger_;
  std::size_t tolerate_;
  std::size_t piece_bytes_;
  std::size_t auditor_;
  std::optional<std::size_t> leaver_;  // the agent that is being drained
  std::size_t drains_failed_ = 0;
  std::size_t drained_stopped_ = 0;
  std::size_t blocks_rotted_ = 0;
  std::size_t files_rotted_ = 0;
  std::map<std::string, std::size_t> values_;  // by name, at the end of the last chapter
  std::vector<Write> writes_;                  // of the current chapter
  std::vector<Write> unsettled_;               // earlier unacknowledged writes, which an agent that is down may hold
};

}  // namespace prorata::test
