#include "tools/launch/remote_program.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata::launch {
namespace {

// How the scripts below exit.
enum ScriptStatus : std::uint8_t { not_unpacked = 96, does_not_run = 97, has_other_version = 98, not_found = 127 };

// A script gets the path of this program as $1, and its version as $2. Machines of several kinds may share one home
// directory, so the folder is named after the kind too. The shell compares versions, because release 0.1.0 does not.
constexpr std::string_view prelude = R"sh(
machine=$(uname -m 2>/dev/null); version=$2;
folder=${XDG_DATA_HOME:-$HOME/.local/share}/prorata; installed=$folder/$version-$machine;
check() {
  said=$("$1" --version) || return 97; said=$(echo ${said%%built*});
  test "$said" = "prorata $version" || { echo "$1 is $said" >&2; return 98; };
};
status=127;
)sh";

// The same path as here comes first, as on a shared file system.
constexpr std::string_view start_script = R"sh(
for program in "$1" "$installed/bin/prorata" "$(command -v prorata)"; do
  test -x "$program" || continue; check "$program" && exec "$program" obey; status=$?;
done;
echo "$machine"; exit $status
)sh";

// Any version may stop an agent, as an upgrade needs.
constexpr std::string_view stop_script = R"sh(
for program in "$1" "$installed/bin/prorata" "$(command -v prorata)" "$folder"/*-"$machine"/bin/prorata; do
  test -x "$program" || continue; "$program" --version >/dev/null && exec "$program" obey; status=97;
done;
exit $status
)sh";

// The folder gets its name only once it is whole and works. Another node may be installing into the same one.
constexpr std::string_view install_script = R"sh(
echo "$installed"; check "$installed/bin/prorata" 2>/dev/null && exit;
mkdir -p "$folder" && new=$(mktemp -d "$folder/.new.XXXXXX") || exit 96;
trap 'rm -rf "$new"' EXIT; trap exit HUP PIPE TERM;
tar -xzof - -C "$new" --strip-components=1 || exit 96;
check "$new/bin/prorata" || exit;
mv -T "$new" "$installed" 2>/dev/null || check "$installed/bin/prorata" 2>/dev/null ||
  { rm -rf "$installed" && mv -T "$new" "$installed"; } || exit 96
)sh";

std::string command_for(std::string_view script) {
  std::string line = fmt::format("{}{}", prelude, script);
  std::ranges::replace(line, '\n', ' ');  // the login shell may be csh, which allows no line break within quotes
  return fmt::format("sh -c {} sh {} " PRORATA_VERSION, shell_word(line), shell_word(own_program().string()));
}

bool lacks_this_version(const Finished& done) {
  return done.status == not_found || done.status == does_not_run || done.status == has_other_version;
}

[[noreturn]] void fail_for_lack(const Finished& done, const std::string& destination) {
  constexpr std::string_view remedy = "run 'prorata up --install', or install version " PRORATA_VERSION " there";
  const std::string said = last_lines(done.errors, 2);
  if (done.status == does_not_run)
    throw Error(fmt::format("prorata on {} does not run: {}; {}", destination, said, remedy));
  if (done.status == has_other_version) {
    throw Error(fmt::format("on {}, {}, and this is prorata " PRORATA_VERSION "; {}", destination,
                            last_lines(done.errors, 1), remedy));
  }
  throw Error(fmt::format("{} has no prorata, neither at {} nor on the PATH of a command run by ssh; {}{}", destination,
                          printable(own_program().string()), remedy, said.empty() ? "" : " (" + said + ")"));
}

// Returns the folder.
std::string install(Ssh& ssh, const std::string& destination, const std::string& machine, Archives& archives) {
  const Archives::Turn archive = archives.take(machine, destination);
  const Finished done = ssh.run(destination, command_for(install_script), archive.contents());
  if (done.status == 0) return last_lines(done.output, 1);
  const std::string said = last_lines(done.errors, 2);
  if (done.status == does_not_run) {
    throw Error(
        fmt::format("the prorata that was copied to {} does not run there: {}; if that system is older than this "
                    "one, give --archive one that tools/archive has made",
                    destination, said));
  }
  if (done.status == has_other_version)
    throw Error(fmt::format("the archive is not of version " PRORATA_VERSION ": {}; give --archive one that is", said));
  throw Error(fmt::format("prorata could not be unpacked on {}: {}; that needs tar, gzip and room in ~/.local/share",
                          destination, said));
}

}  // namespace

Obeyed run_obey(Order order, std::string_view request, Ssh& ssh, const std::string& destination, Archives* archives) {
  const std::string command = command_for(order == Order::start ? start_script : stop_script);
  Obeyed obeyed{.done = ssh.run(destination, command, request), .installed_in = ""};
  if (lacks_this_version(obeyed.done) && archives != nullptr) {
    obeyed.installed_in = install(ssh, destination, last_lines(obeyed.done.output, 1), *archives);
    obeyed.done = ssh.run(destination, command, request);
  }
  if (lacks_this_version(obeyed.done)) fail_for_lack(obeyed.done, destination);
  return obeyed;
}

}  // namespace prorata::launch
