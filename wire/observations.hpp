#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "consensus/view.hpp"
#include "prorata/reports.hpp"
#include "wire/stamp.hpp"

// What an agent remembers for monitors. Nothing is decided by it. Times are in seconds, and count back from the
// answer or on from a job's start, since no two clocks agree.
namespace prorata {

struct OutLink {
  std::string to;
  std::optional<double> round_trip;
};

// An agent's ratio, round by round, in one agreement.
struct Trace {
  struct Point {
    std::uint64_t round = 0;
    double ratio = 0;
  };

  ViewId view;
  std::optional<Stamp> job;  // none: the standing agreement
  std::uint64_t pass = 0;
  double age = 0;
  bool settled = false;
  std::vector<Point> points;
};

struct BatchRecord {
  double start = 0;
  double end = 0;
  std::size_t data_blocks = 0;
  std::size_t parity_blocks = 0;
  bool is_finished = false;  // while the job was still open
};

// What only the sink knows of a product that passed its check.
struct JobSummary {
  struct Rebuilt {
    std::string holder;
    std::size_t blocks = 0;  // of its data, obtained through parity
  };

  double seconds = 0;
  std::vector<Rebuilt> rebuilt;
};

struct JobRecord {
  Stamp id;
  std::string title;
  double age = 0;
  bool is_open = false;
  double progress = 0;
  std::vector<BatchRecord> batches;
  std::optional<JobSummary> ending;
};

enum class Level : std::uint8_t { info = 0, notice = 1, warning = 2 };

struct Event {
  std::uint64_t sequence = 0;
  double age = 0;
  Level level = Level::notice;
  std::string text;
};

struct Observations {
  static constexpr std::size_t items_max = 1024;  // of each list

  double recent_work = 0;  // operations, each fading with its age
  std::vector<OutLink> links;
  std::vector<Trace> traces;
  std::vector<JobRecord> jobs;
  std::vector<Event> events;
};

}  // namespace prorata
