#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <filesystem>
#include <thread>

#include "base/system/files.hpp"
#include "base/system/process.hpp"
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

// The bundled ncurses expects another layout of the terminfo folders than Linux systems have, but it also takes an
// entry in the environment. Call this before there are other threads.
void pass_on_system_terminfo() {
  const std::string terminal = environment_variable("TERM").value_or("");
  for (const std::filesystem::path folder : {"/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo"}) {
    const std::filesystem::path file = folder / terminal.substr(0, 1) / terminal;
    if (std::error_code missing; !is_regular_file(file, missing)) continue;
    const Bytes bytes = read_file(file);
    const std::string entry =
        fmt::format("hex:{:02x}", fmt::join(std::span(bytes.as<std::uint8_t>(), bytes.size()), ""));
    setenv("TERMINFO", entry.c_str(), 0);  // NOLINT(concurrency-mt-unsafe)
    return;
  }
}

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
  if constexpr (PRORATA_HAS_BUNDLED_LIBRARIES) pass_on_system_terminfo();
  // With these, ncurses would keep to that size whatever becomes of the window.
  for (const char* name : {"LINES", "COLUMNS"}) unsetenv(name);  // NOLINT(concurrency-mt-unsafe)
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
