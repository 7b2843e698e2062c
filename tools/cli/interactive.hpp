#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"
#include "prorata/client.hpp"

namespace prorata::cli {

// While this lives, the client's calls show their progress if standard error is a terminal, and Ctrl-C or SIGTERM
// cancels them by an exception, so that agents are told and local ones are ended.
class Interactive {
 public:
  explicit Interactive(Client& client);
  Interactive(const Interactive&) = delete;
  Interactive& operator=(const Interactive&) = delete;
  ~Interactive();

  // For a run of many short calls: shown from now on in place of their own progress.
  void report(const std::string& line);

 private:
  void show(const Activity& activity);

  Client& client_;
  bool has_shown_ = false;
  std::optional<Instant> reported_;
};

// From now on Ctrl-C and SIGTERM only take note.
void catch_interruptions();
bool is_interrupted();
void throw_if_interrupted();

// If a signal was caught, ends the process by it, as shells expect. Call it once all is cleaned up.
void end_if_interrupted() noexcept;

}  // namespace prorata::cli
