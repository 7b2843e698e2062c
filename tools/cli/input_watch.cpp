#include "tools/cli/input_watch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <vector>

#include "base/system/files.hpp"

namespace prorata::cli {
namespace {

constexpr int bad_input_status = 2;

struct WatchedInput {
  std::weak_ptr<const void> owner;
  std::span<const std::byte> range;
  std::string message;  // made in advance, because a signal handler may not allocate
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): a signal handler can reach nothing else
std::vector<WatchedInput> inputs;  // grows only while no input is being read
std::atomic<const AtomicFile*> pending_output = nullptr;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

// Exiting at once is safer than going on with zeros, which `put` might commit over a good matrix. Agents drop the
// uncommitted blocks of a client that has gone, and local agents end with their parent.
void on_bus_error(int number, siginfo_t* fault, void* /*context*/) {
  const auto* address = static_cast<const std::byte*>(fault->si_addr);
  for (const WatchedInput& input : inputs) {
    if (input.owner.expired() || address < input.range.data() || address >= input.range.data() + input.range.size())
      continue;
    if (const AtomicFile* file = pending_output) file->discard();
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, input.message.data(), input.message.size());
    _exit(bad_input_status);
  }
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

}  // namespace

void watch_input(const std::string& name, const Bytes& contents) {
  inputs.push_back({.owner = contents.share(),
                    .range = contents.span(),
                    .message = fmt::format("{}prorata: {}: it was truncated while it was read, or its disk failed; "
                                           "try again once nothing is writing to it\n",
                                           isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", name)});
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

void discard_on_truncation(const AtomicFile* file) { pending_output = file; }

void require_inputs_unchanged() {
  for (const WatchedInput& input : inputs) require_unchanged(input.owner.lock());
}

void run_on_unchanged_inputs(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    require_inputs_unchanged();
    throw;
  }
  require_inputs_unchanged();
}

}  // namespace prorata::cli
