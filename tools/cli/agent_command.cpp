#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/daemon/blas_choice.hpp"
#include "agent/daemon/daemon.hpp"
#include "base/system/paths.hpp"
#include "base/system/process.hpp"
#include "config/host.hpp"
#include "prorata/error.hpp"
#include "tools/cli/commands.hpp"

namespace prorata::cli {
namespace {

// Ends the agent with its parent: the pipe on standard input closes however the parent dies, even by SIGKILL.
void exit_when_input_ends() {
  std::thread([] {
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) > 0 || errno == EINTR;) errno = 0;
    _exit(0);
  }).detach();
}

// Writes the log level as the syslog priority that the journal reads from the start of a line.
class SyslogPriority : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& line, const std::tm& /*time*/, spdlog::memory_buf_t& out) override {
    const char unless_error = line.level == spdlog::level::warn ? '4' : '6';
    out.push_back(line.level == spdlog::level::err ? '3' : unless_error);
  }

  [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<SyslogPriority>();
  }
};

void set_up_log(const std::string& node, bool warnings_only) {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>(node, std::make_shared<spdlog::sinks::stderr_color_sink_mt>()));
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<SyslogPriority>('*').set_pattern(are_errors_journalled() ? "<%*>%v"
                                                                               : "%Y-%m-%d %T.%e %n %^%l%$: %v");
  spdlog::set_formatter(std::move(formatter));
  spdlog::set_level(warnings_only ? spdlog::level::warn : spdlog::level::info);
}

}  // namespace

void agent(const Options& options) {
  reexecute_for_better_blas(options.argv);
  ClusterConfig cluster = load_cluster(options.cluster_file());
  const std::string node =
      (options.node.empty() ? Host::here().own_node(cluster) : cluster.node_called(options.node)).name;
  cluster.require_consent_to_exposure();
  if (!options.keys.empty() && !cluster.keys) {
    throw InputError(cluster.file +
                     ": it names no 'keys', so --keys would protect nothing; add 'keys: keys/' at the top");
  }

  if (options.state == "") throw InputError("--state-dir is empty; name a folder, or leave the flag out");

  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // a log reader that has gone is no reason to stop
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // nor is a limit on file size
  set_up_log(node, options.attached);
  if (options.attached) exit_when_input_ends();
  run_agent(std::move(cluster), {.node = node,
                                 .keys = options.keys.empty() ? std::nullopt : std::optional(expand_home(options.keys)),
                                 .state = options.state ? std::optional(expand_home(*options.state)) : std::nullopt,
                                 .is_attached = options.attached});
}

}  // namespace prorata::cli
