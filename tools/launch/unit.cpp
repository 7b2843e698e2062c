#include "tools/launch/unit.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <iomanip>
#include <map>
#include <sstream>

#include "base/system/process.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata::launch {
namespace {

constexpr Duration query_limit = 10s;
constexpr Duration job_limit = 100s;  // beyond systemd's own default

Finished attempt(std::vector<std::string> words, Duration limit) {
  try {
    return run_command(std::move(words), limit);
  } catch (const Error& error) {
    return {.status = 127, .output = "", .errors = error.what()};
  }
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
      attempt({"systemctl", "show", "--property=LoadState,ActiveState,Environment", unit.name_}, query_limit).output);
  std::map<std::string, std::string> properties;
  for (std::string key; std::getline(lines, key, '=');) std::getline(lines, properties[key]);
  if (properties["LoadState"] != "loaded") return std::nullopt;
  unit.cluster_file_ = cluster_file_in(properties["Environment"]);
  unit.is_active_ = properties["ActiveState"] != "inactive" && properties["ActiveState"] != "failed";
  return unit;
}

void Unit::tell(const std::string& verb) const {
  const Finished plain = attempt({"systemctl", "--no-ask-password", verb, name_}, job_limit);
  if (plain.status == 0) return;
  if (geteuid() != 0 && attempt({"sudo", "-n", "systemctl", verb, name_}, job_limit).status == 0) return;
  const Finished journal = attempt({"journalctl", "--quiet", "--output=cat", "--lines=20", "--unit", name_,
                                    "--identifier=prorata", "--priority=err"},
                                   query_limit);
  const std::string why = last_lines(journal.output, 1);
  throw Error(fmt::format("systemd could not {} {}: {}", verb, name_, why.empty() ? last_lines(plain.errors, 2) : why));
}

}  // namespace prorata::launch
