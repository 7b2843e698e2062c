#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "agent/blas_choice.hpp"
#include "agent/daemon.hpp"
#include "tools/cli/commands.hpp"

namespace prorata::cli {
namespace {

// The other end closes however the parent dies, even by SIGKILL.
void exit_when_input_ends() {
  std::thread([] {
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) > 0 || errno == EINTR;) errno = 0;
    _exit(0);
  }).detach();
}

}  // namespace

void agent(const Options& options) {
  reexecute_for_better_blas(options.argv);
  const ClusterConfig cluster = load_cluster(options.cluster_file());
  const std::size_t node = cluster.index_of(options.node);
  cluster.require_consent_to_exposure();

  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // a log reader that has gone is no reason to stop
  spdlog::set_default_logger(spdlog::stderr_color_mt(options.node));
  spdlog::set_pattern("%Y-%m-%d %T.%e %n %^%l%$: %v");
  spdlog::set_level(options.attached ? spdlog::level::warn : spdlog::level::info);
  for (const std::string& warning : cluster.warnings) spdlog::warn("{}", warning);
  if (options.attached) exit_when_input_ends();
  run_agent(cluster, node);
}

}  // namespace prorata::cli
