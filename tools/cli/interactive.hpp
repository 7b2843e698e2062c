#pragma once

#include <string>

#include "base/time.hpp"
#include "prorata/client.hpp"

namespace prorata::cli {

// One line of progress on standard error, if that is a terminal. It is cleared in the end.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  void show(const std::string& text);  // does nothing within 40 ms of the last update
  void show(const Activity& activity);

 private:
  Instant shown_;  // when the line was last shown; the epoch if never
};

// While this lives, the client's calls show their progress, and Ctrl-C or SIGTERM cancels them by an exception, so that
// agents are told and local ones are ended. So does a change to an input file.
class Interactive {
 public:
  explicit Interactive(Client& client);
  Interactive(const Interactive&) = delete;
  Interactive& operator=(const Interactive&) = delete;
  ~Interactive() { client_.observe(nullptr); }

  // Shows `activity`, and from now on hides the calls' own progress. For a run of many short calls.
  void report(const Activity& activity);

 private:
  Client& client_;
  StatusLine line_;
  bool has_reported_ = false;
};

// From now on Ctrl-C and SIGTERM only make is_interrupted() true.
void catch_interruptions();
bool is_interrupted();
void throw_if_interrupted();

// If a signal was caught, ends the process by it, as shells expect. Call it once all is cleaned up.
void end_if_interrupted() noexcept;

}  // namespace prorata::cli
