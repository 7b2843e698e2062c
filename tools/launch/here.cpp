#include "tools/launch/here.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <csignal>
#include <fstream>

#include "agent/daemon/presence.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "tools/launch/timing.hpp"
#include "tools/launch/unit.hpp"

namespace prorata::launch {
namespace {

namespace fs = std::filesystem;

fs::path path_of_folder(const ClusterConfig& cluster, const NodeConfig& node) {
  const std::optional<std::string> home = environment_variable("HOME");
  const std::optional<std::string> state = environment_variable("XDG_STATE_HOME");
  if (!home && !state) throw Error("there is nowhere to keep its log; set HOME or XDG_STATE_HOME");
  const fs::path base = state ? fs::path(*state) : fs::path(home.value_or("")) / ".local/state";
  return fs::absolute(base) / "prorata" / fmt::format("{:.40}-{}", escape_name(node.name), agent_id(cluster, node));
}

// In a named cluster the folder does not depend on the node's address, so stored blocks survive a change of address.
fs::path state_folder_for(const ClusterConfig& cluster, const NodeConfig& node) {
  const fs::path folder = path_of_folder(cluster, node);
  if (cluster.name.empty()) return folder / "state";
  return folder.parent_path() /
         fmt::format("{:.40}-{:016x}.state", escape_name(node.name), hash_of(cluster.name + '\n' + node.name));
}

bool serves(const Unit& unit, const ClusterConfig& cluster, const NodeConfig& node) {
  try {
    const ClusterConfig its_cluster = load_cluster(unit.cluster_file());
    return agent_id(its_cluster, its_cluster.node_called(node.name)) == agent_id(cluster, node);
  } catch (const InputError&) {
    return false;
  }
}

// Text that changes while a starting agent reads its state directory: the bytes read, from /proc/PID/io, and the log's
// size. Both are needed: only the agent's own user may see the first, and a full disk stops the second.
std::string progress_of(const Process& agent, const fs::path& log) {
  std::string bytes_read;
  std::ifstream counters(fmt::format("/proc/{}/io", agent.id()));
  std::getline(counters, bytes_read);
  std::error_code ignored;
  return fmt::format("{} {}", bytes_read, fs::file_size(log, ignored));
}

// Starts, reloads or stops one node's agent on this machine, through its systemd Unit or directly.
class Launcher {
 public:
  Launcher(const ClusterConfig& cluster, const NodeConfig& node, const KeepAlive& keep_alive)
      : cluster_(cluster),
        node_(node),
        keep_alive_(keep_alive),
        id_(agent_id(cluster, node)),
        unit_(Unit::installed_for(node.name)) {
    if (!unit_ || serves(*unit_, cluster, node)) return;
    remark_ =
        fmt::format("not by systemd, as {} is not this cluster's file", printable(unit_->cluster_file().string()));
    unit_.reset();
  }

  Outcome start() {
    const std::optional<Process> running = Presence::find(id_);
    if (!running && Presence::find(origin_id(cluster_, node_))) {
      stop();
      remark_ = "in place of its agent at an earlier address";
    }
    if (unit_ && (!running || unit_->is_active())) {
      unit_->tell(running ? "reload" : "start", keep_alive_);
      const std::optional<Process> started = Presence::find(id_);
      return {.state = running ? "reloaded" : "started",
              .detail = remark_,
              .pid = started ? started->id() : 0,
              .log = fmt::format("journalctl -u '{}'", unit_->name())};
    }
    if (!running) return start_directly();
    if (!running->signal(SIGHUP))
      return {.state = "running", .detail = "as another user, so not reloaded", .pid = running->id(), .log = ""};
    const fs::path log = path_of_folder(cluster_, node_) / "agent.log";
    return {
        .state = "reloaded", .detail = "", .pid = running->id(), .log = fs::exists(log) ? printable(log.string()) : ""};
  }

  Outcome stop() {
    Outcome outcome{.state = "not running", .detail = "", .log = ""};
    if (unit_ && unit_->is_active()) {
      unit_->tell("stop", keep_alive_);
      outcome.state = "stopped";
    }
    std::optional<Process> running = Presence::find(id_);
    if (!running) running = Presence::find(origin_id(cluster_, node_));
    if (!running) running = Presence::find(starting_id(cluster_, node_));
    if (!running) return outcome;
    if (!running->signal(SIGTERM))
      throw Error(fmt::format("its agent, process {}, belongs to another user; stop it as that user", running->id()));
    running->signal(SIGCONT);  // in case it is frozen
    outcome.state = "stopped";
    if (running->ends_within(timing::stop_max)) return outcome;
    running->signal(SIGKILL);
    if (!running->ends_within(timing::stop_max))
      throw Error(fmt::format("its agent, process {}, outlives SIGKILL; look at that machine", running->id()));
    outcome.detail = fmt::format("killed after {}", format_seconds(to_seconds(timing::stop_max)));
    return outcome;
  }

 private:
  Outcome start_directly() {
    const fs::path log_path = folder_for(cluster_, node_) / "agent.log";
    // The agent of an `up` that was interrupted may still be reading its state directory, and holds that locked.
    if (const std::optional<Process> earlier = Presence::find(starting_id(cluster_, node_))) {
      if (const std::optional<Outcome> outcome = await_start(*earlier, log_path)) return *outcome;
    }
    const Descriptor log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    if (!log) throw Error(fmt::format("cannot write {}: {}", printable(log_path.string()), system_error_text(errno)));
    const std::size_t logged_before = fs::file_size(log_path);
    std::vector<std::string> words{own_program(), "agent", "-c", fs::absolute(cluster_.path), "--node=" + node_.name};
    words.insert(words.end(), {"--state-dir", state_folder_for(cluster_, node_)});
    if (cluster_.keys) words.insert(words.end(), {"--keys", fs::absolute(*cluster_.keys)});
    const Process child(spawn_agent(std::move(words), {-1, log.get(), log.get()}));
    if (const std::optional<Outcome> outcome = await_start(child, log_path)) return *outcome;
    const int status = reap(child.id());
    const Bytes logged = read_file(log_path);
    throw Error(fmt::format("its agent ended with status {}: {}", status,
                            last_lines(logged.text().substr(std::min(logged_before, logged.size())), 1)));
  }

  // Returns nothing if the agent ends instead. Kills it and throws Error if it stops making progress.
  [[nodiscard]] std::optional<Outcome> await_start(const Process& agent, const fs::path& log) const {
    StallTimer timer(timing::start_stall_max);
    while (!timer.has_stalled(progress_of(agent, log))) {
      const bool has_ended = agent.ends_within(timing::process_poll_period);
      // The running agent may be that of a concurrent `up`, to which `agent` has lost the port.
      if (const std::optional<Process> running = Presence::find(id_))
        return Outcome{.state = "started", .detail = remark_, .pid = running->id(), .log = printable(log.string())};
      if (has_ended) return std::nullopt;
      keep_alive_();
    }
    const bool is_killed = agent.signal(SIGKILL) && agent.ends_within(timing::stop_max);
    throw Error(fmt::format(
        "its agent, process {}, made no progress for {:g} s as it started, and {}; look at the disk of its state "
        "directory, and at {}",
        agent.id(), to_seconds(timing::start_stall_max), is_killed ? "was killed" : "cannot be killed",
        printable(log.string())));
  }

  const ClusterConfig& cluster_;
  const NodeConfig& node_;
  const KeepAlive& keep_alive_;
  std::string id_;
  std::optional<Unit> unit_;
  std::string remark_;
};

}  // namespace

fs::path folder_for(const ClusterConfig& cluster, const NodeConfig& node) {
  fs::path folder = path_of_folder(cluster, node);
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) fs::permissions(folder, fs::perms::owner_all, error);
  if (error)
    throw Error(fmt::format("cannot make {}: {}; set XDG_STATE_HOME", printable(folder.string()), error.message()));
  return folder;
}

Outcome carry_out_here(Order order, const ClusterConfig& cluster, const NodeConfig& node, const KeepAlive& keep_alive) {
  Launcher launcher(cluster, node, keep_alive);
  return order == Order::start ? launcher.start() : launcher.stop();
}

}  // namespace prorata::launch
