#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/system/descriptor.hpp"
#include "base/time.hpp"

namespace prorata {

std::filesystem::path own_program();
std::optional<std::string> environment_variable(const char* name);  // none if it is empty
bool are_errors_journalled();                                       // whether standard error goes to systemd's journal

enum class Attachment : std::uint8_t {
  same_session,
  own_session,  // out of reach of the terminal's Ctrl-C and hang-up
};

// Starts a program by path or from PATH, with no shell. `descriptors` become its 0, 1, 2 and so on; a negative one
// is /dev/null. Throws Error.
pid_t spawn(std::vector<std::string> words, const std::vector<int>& descriptors, Attachment attachment);

// Waits for a child to end, and returns its exit status as a shell would.
int reap(pid_t child);

// Any process, in a way that cannot come to mean another when its id is used again.
class Process {
 public:
  explicit Process(pid_t id);

  [[nodiscard]] pid_t id() const { return id_; }
  bool signal(int number) const;  // NOLINT(modernize-use-nodiscard): false if that is not permitted
  [[nodiscard]] bool ends_within(Duration limit) const;

 private:
  pid_t id_;
  Descriptor handle_;  // none if it had ended already
};

struct Finished {
  std::optional<int> status;  // none: it was killed at the time limit
  std::string output;
  std::string errors;
};

Finished run_command(std::vector<std::string> words, Duration limit, std::string_view input = {});

}  // namespace prorata
