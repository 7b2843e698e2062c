#include "tools/launch/unit.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iomanip>
#include <map>
#include <sstream>

#include "base/system/process.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "tools/launch/timing.hpp"

namespace prorata::launch {
namespace {

Finished attempt(std::vector<std::string> words, Duration limit) {
  try {
    return run_command(std::move(words), limit);
  } catch (const Error& error) {
    return {.status = 127, .output = "", .errors = error.what()};
  }
}

// Runs a command that waits for a systemd job. Progress is the unit's status text, which a loading agent updates.
Finished await_job(std::vector<std::string> words, const std::string& unit, const KeepAlive& keep_alive) {
  try {
    const RunningCommand command(std::move(words));
    StallTimer timer(timing::start_stall_max);
    while (!command.ends_within(timing::systemctl_poll_period) &&
           !timer.has_stalled(
               attempt({"systemctl", "show", "--property=StatusText", unit}, timing::systemctl_max).output)) {
      keep_alive();
    }
    return command.finish();
  } catch (const Error& error) {
    return {.status = 127, .output = "", .errors = error.what()};
  }
}

// The file that -c names in the unit's command, if an operator has added that flag.
std::optional<std::filesystem::path> cluster_flag_in(const std::string& command) {
  constexpr std::string_view joined = "--cluster=";
  std::istringstream words(command.substr(std::min(command.find(" agent "), command.size())));
  for (std::string word; words >> word;) {
    if (word.starts_with(joined)) return word.substr(joined.size());
    if ((word == "-c" || word == "--cluster") && words >> word) return word;
  }
  return std::nullopt;
}

// `systemctl show` puts an assignment in quotes if it has spaces.
std::filesystem::path cluster_file_in(const std::string& environment) {
  constexpr std::string_view prefix = "PRORATA_CLUSTER=";
  std::istringstream assignments(environment);
  for (std::string assignment; assignments >> std::quoted(assignment);) {
    if (assignment.starts_with(prefix)) return assignment.substr(prefix.size());
  }
  return {};
}

}  // namespace

std::optional<Unit> Unit::installed_for(const std::string& node) {
  Unit unit;
  unit.name_ = fmt::format("prorata@{}.service", escape_name(node));
  std::istringstream lines(
      attempt({"systemctl", "show", "--property=LoadState,ActiveState,Environment,ExecStart", unit.name_},
              timing::systemctl_max)
          .output);
  std::map<std::string, std::string> properties;
  for (std::string key; std::getline(lines, key, '=');) std::getline(lines, properties[key]);
  if (properties["LoadState"] != "loaded") return std::nullopt;
  unit.cluster_file_ = cluster_flag_in(properties["ExecStart"]).value_or(cluster_file_in(properties["Environment"]));
  unit.is_active_ = properties["ActiveState"] != "inactive" && properties["ActiveState"] != "failed";
  return unit;
}

void Unit::tell(const std::string& verb, const KeepAlive& keep_alive) const {
  const auto run = [&](std::vector<std::string> words) {
    Finished done = await_job(std::move(words), name_, keep_alive);
    if (done.status) return done;
    throw Error(fmt::format("systemd made no progress for {:g} s as it tried to {} {}; see \"systemctl status '{}'\"",
                            to_seconds(timing::start_stall_max), verb, name_, name_));
  };
  const Finished plain = run({"systemctl", "--no-ask-password", verb, name_});
  if (plain.status == 0) return;
  if (geteuid() != 0 && run({"sudo", "-n", "systemctl", verb, name_}).status == 0) return;
  const Finished journal = attempt({"journalctl", "--quiet", "--output=cat", "--lines=20", "--unit", name_,
                                    "--identifier=prorata", "--priority=err"},
                                   timing::systemctl_max);
  const std::string why = last_lines(journal.output, 1);
  throw Error(fmt::format("systemd could not {} {}: {}", verb, name_, why.empty() ? last_lines(plain.errors, 2) : why));
}

}  // namespace prorata::launch
