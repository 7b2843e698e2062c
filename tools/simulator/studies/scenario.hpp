#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/numbers.hpp"
#include "compute/coding/code.hpp"
#include "tools/simulator/engine/timeline.hpp"
#include "tools/simulator/studies/durations.hpp"
#include "topology/overlay.hpp"

// What to simulate. docs/simulator.md explains each field under its key. Times are seconds.
namespace prorata::simulator {

struct Group {
  std::string name;
  std::size_t count = 1;
  double capacity = 0;  // GFLOP/s; 0 if it has none
  double load = 0;
  double backlog = 0;
  double bandwidth = infinity;  // bytes a second, each way
  std::optional<std::size_t> memory{};
  DurationModel durations{};
};

struct JobShape {
  std::size_t rows_min = 0;
  std::size_t rows_max = 0;
  std::size_t depth = 1;
  std::size_t columns = 1;
  bool is_stored = true;
};

struct Phase {
  std::size_t jobs = 1;
  double interval = 0;  // the mean; 0 if each job arrives as the one before it ends
  bool is_regular = false;
};

struct Fault {
  enum class Kind : std::uint8_t { kill, freeze, slow };

  Kind kind = Kind::kill;
  std::size_t node = 0;
  double from = 0;
  double until = infinity;
  double speed = 0;  // between `from` and `until`, as a fraction of the usual
};

struct Scheme {
  enum class Kind : std::uint8_t {
    agreement,
    prorata,
    uncoded,
    proportional,
    dynamic,
    replication,
    mds,
    global,
    spinner,
    spinner_remapped,
    checksum_grid,
    one_shot,     // this and all later kinds take loads from Theorem 1 of Zhang et al.
    queue_based,  // this and all later kinds also count the queued jobs
    algorithm_1,
    algorithm_1_by_consensus,
  };

  Kind kind = Kind::agreement;
  std::string label;
  std::size_t k = 0;
  std::size_t subtasks = 1;
  std::size_t tolerate = 1;
  bool ignores_backlog = false;
  bool learns = false;
  bool has_barrier = false;
};

struct Case {
  std::string label;
  std::vector<Group> groups;
  std::vector<std::size_t> group_of;  // by node
  std::vector<std::string> names;     // by node
  Overlay overlay;
  sim::NetworkConditions network;
  double sink_bandwidth = infinity;
  double demand = 0;
  double tolerance = 0;
  std::optional<JobShape> job;
  std::vector<Phase> arrivals;
  std::vector<Fault> faults;
  std::vector<Scheme> schemes;
  std::size_t repetitions = 1;

  [[nodiscard]] std::size_t nodes() const { return group_of.size(); }
  [[nodiscard]] const Group& group(std::size_t node) const { return groups[group_of[node]]; }
};

struct Scenario {
  std::string title;
  std::uint64_t seed = 1;
  std::vector<Case> cases;
};

// Both throw InputError with file, line and remedy. Named files are relative to `path`, and refused if it is empty.
Scenario load_scenario(const std::filesystem::path& path);
Scenario parse_scenario(const std::string& text, const std::filesystem::path& path);

}  // namespace prorata::simulator
