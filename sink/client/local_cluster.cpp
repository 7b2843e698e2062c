#include "sink/client/local_cluster.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/limits.hpp"
#include "base/system/files.hpp"
#include "base/system/process.hpp"
#include "base/text.hpp"
#include "config/machine.hpp"
#include "prorata/error.hpp"
#include "wire/net/identity.hpp"

namespace prorata {
namespace {

constexpr std::size_t agents_max = 256;
constexpr std::size_t default_agents_max = 4;

}  // namespace

LocalCluster::LocalCluster(std::size_t agents, const std::filesystem::path& program) {
  if (agents > agents_max)
    throw InputError(fmt::format("{} local agents are too many; ask for {} at most", agents, agents_max));
  const std::size_t cores = usable_cores();
  if (agents == 0) agents = std::clamp<std::size_t>(cores, 2, default_agents_max);
  const std::size_t threads = std::clamp<std::size_t>(cores / agents, 1, limits::threads);

  file_ = fmt::format("name: local-{:x}\nnodes:\n", fresh_identity());
  for (std::size_t i = 1; i <= agents; ++i) {
    file_ += fmt::format("- {{name: local{}, address: '127.0.0.1:{}', threads: {}, memory: {}}}\n", i,
                         reserved_ports_.emplace_back().number(), threads, usable_memory() / 4 * 3 / agents);
  }
  config_ = parse_cluster(file_, "the local cluster");

  // The file lives in memory, so that nothing is left on disk if this process is killed.
  const Descriptor file = memory_file(file_);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot start local agents: " + system_error_text(errno));
  const Descriptor agents_end(ends[0]);
  lifeline_ = Descriptor(ends[1]);
  for (const NodeConfig& node : config_.nodes) {
    // Each agent has its own Unix session, so Ctrl-C interrupts the caller's job without ending its cluster.
    children_.ids.push_back(
        spawn_agent({program.string(), "agent", "-c", "/proc/self/fd/3", "--node", node.name, "--attached"},
                    {agents_end.get(), -1, STDERR_FILENO, file.get()}));
  }
}

void LocalCluster::require_running() const {
  for (const pid_t id : children_.ids) {
    siginfo_t ended{};
    if (waitid(P_PID, static_cast<id_t>(id), &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0) {
      throw Error("a local agent ended as it started; its reason is on standard error");
    }
  }
}

LocalCluster::Children::~Children() {
  for (const pid_t id : ids) kill(id, SIGKILL);  // local agents have no state to save
  for (const pid_t id : ids) reap(id);
}

}  // namespace prorata
