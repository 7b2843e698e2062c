#include <fmt/format.h>

#include <cstdio>
#include <thread>

#include "prorata/client.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/output.hpp"
#include "tools/monitor/dashboard.hpp"
#include "tools/monitor/json.hpp"
#include "tools/monitor/screen.hpp"
#include "tools/monitor/top.hpp"

namespace prorata::cli {
namespace {

constexpr std::uint64_t looks_per_report = 4;

void print_reports(const monitor::Watcher& watcher) {
  double since = 0;
  for (std::uint64_t due = 1; !is_interrupted(); std::this_thread::sleep_for(50ms)) {
    const std::shared_ptr<const monitor::Picture> picture = watcher.picture();
    if (picture->looks < due) continue;
    due = picture->looks + looks_per_report;
    fmt::print("{}\n", plain_report(*picture, std::exchange(since, picture->time)));
    if (std::fflush(stdout) != 0) return;
  }
}

}  // namespace

void status(const Options& options) {
  Client client = Client::connect(options.cluster_file());
  print_status(options.wait_seconds ? client.wait_until_settled(*options.wait_seconds) : client.status(), options.json);
}

void top(const Options& options) {
  // A bundled ncurses would look only where it was built. The empty entry stands for that place.
  setenv("TERMINFO_DIRS", ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 0);  // NOLINT(concurrency-mt-unsafe)
  monitor::Watcher watcher(load_cluster(options.cluster_file()));
  if (options.json) {
    fmt::print("{}\n", monitor::json_text(*watcher.first_picture()));
  } else if (options.once) {
    fmt::print("{}", plain_report(*watcher.first_picture(), 0));
  } else {
    catch_interruptions();
#ifdef PRORATA_HAS_NCURSES
    if (run_top(watcher, is_interrupted)) return;
#else
    warn(std::vector<std::string>{"this prorata was built without ncurses, so top prints reports and draws no screen"});
#endif
    print_reports(watcher);
  }
}

void dashboard(const Options& options) {
  Address address;
  try {
    address = parse_address(options.listen);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--listen: {}", error.what()));
  }
  const monitor::Watcher watcher(load_cluster(options.cluster_file()));
  run_dashboard(watcher, address, [&] {
    if (!address.is_loopback())
      warn(std::vector{"the dashboard asks for no key, so it is open to all who can reach " + address.text()});
    fmt::print("http://{}/\n", address.text());
    static_cast<void>(std::fflush(stdout));
  });
}

}  // namespace prorata::cli
