#include "sink/local_cluster.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "config/machine.hpp"
#include "prorata/error.hpp"
#include "wire/net/identity.hpp"

namespace prorata {
namespace {

constexpr std::size_t agents_max = 256;
constexpr std::size_t default_agents_max = 4;
constexpr int cluster_file_descriptor = 3;  // in the agent

void must(bool succeeded, const char* what) {
  if (!succeeded) throw Error(fmt::format("cannot start local agents: {}: {}", what, system_error_text(errno)));
}

pid_t spawn_agent(const std::filesystem::path& program, const std::string& node, int cluster_file, int lifeline) {
  std::vector<std::string> words{
      program.string(), "agent", "-c",        fmt::format("/proc/self/fd/{}", cluster_file_descriptor),
      "--node",         node,    "--attached"};
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, lifeline, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, cluster_file, cluster_file_descriptor);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  // In a session of their own, so that Ctrl-C interrupts the caller's job without ending its cluster.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t id = 0;
  const int error = posix_spawnp(&id, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw Error(fmt::format("cannot run {} for local agents: {}; install prorata, or give its path",
                            quote(program.string()), system_error_text(error)));
  }
  return id;
}

}  // namespace

LocalCluster::LocalCluster(std::size_t agents, const std::filesystem::path& program) {
  if (agents > agents_max)
    throw InputError(fmt::format("{} local agents are too many; ask for {} at most", agents, agents_max));
  const std::size_t cores = usable_cores();
  if (agents == 0) agents = std::clamp<std::size_t>(cores, 2, default_agents_max);
  const std::size_t threads = std::clamp<std::size_t>(cores / agents, 1, limits::threads);

  std::string text = fmt::format("name: local-{:x}\nnodes:\n", fresh_identity());
  for (std::size_t i = 1; i <= agents; ++i) {
    text += fmt::format("- {{name: local{}, address: '127.0.0.1:{}', threads: {}, memory: {}}}\n", i,
                        reserved_ports_.emplace_back().number(), threads, usable_memory() / 4 * 3 / agents);
  }
  config_ = parse_cluster(text, "the local cluster");

  // The file lives in memory, so that nothing is left on disk if this process is killed.
  const Descriptor file(memfd_create("prorata-cluster", MFD_CLOEXEC));
  must(file && write(file.get(), text.data(), text.size()) == std::ssize(text), "no file in memory");
  std::array<int, 2> ends{};
  must(pipe2(ends.data(), O_CLOEXEC) == 0, "no pipe");
  const Descriptor agents_end(ends[0]);
  lifeline_ = Descriptor(ends[1]);
  for (const NodeConfig& node : config_.nodes)
    children_.ids.push_back(spawn_agent(program, node.name, file.get(), agents_end.get()));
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
  for (const pid_t id : ids) kill(id, SIGKILL);  // they hold nothing that outlives them
  for (const pid_t id : ids) {
    while (waitpid(id, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
}

}  // namespace prorata
