#include "tools/launch/remote.hpp"

#include <fmt/core.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "base/system/atomic_file.hpp"
#include "base/text.hpp"
#include "config/document.hpp"
#include "prorata/error.hpp"
#include "tools/launch/here.hpp"
#include "tools/launch/timing.hpp"
#include "wire/net/keys.hpp"

namespace prorata::launch {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, failed, state, detail, pid, log)

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int ssh_failed = 255;
constexpr int command_not_found = 127;
constexpr int does_not_run = 97;
constexpr int has_other_version = 98;

// Runs prorata at the same path as here if that exists there, as on a shared file system, and otherwise from PATH.
// Any version may stop an agent, as an upgrade needs. The shell compares them, because release 0.1.0 does not.
std::string remote_command(Order order) {
  std::string script = fmt::format(R"(p=$1; test -x "$p" || p=$(command -v prorata) || exit {}; )", command_not_found);
  if (order == Order::start) {
    script +=
        fmt::format(R"(v=$("$p" --version) || exit {}; test "$v" = "$2" || {{ echo "$p is $v" >&2; exit {}; }}; )",
                    does_not_run, has_other_version);
  }
  return fmt::format("sh -c {} sh {} 'prorata " PRORATA_VERSION "'", shell_word(script + R"(exec "$p" obey)"),
                     shell_word(own_program().string()));
}

// Throws Error unless ssh got as far as running `prorata obey`.
void require_obeyed(const Finished& done, const std::string& destination) {
  const std::string said = last_lines(done.errors, 2);
  if (!done.status) {
    throw Error(fmt::format("ssh to {} was silent for {:g} s; look at that machine and its network", destination,
                            to_seconds(timing::ssh_silence_max)));
  }
  if (done.status == ssh_failed)
    throw Error(fmt::format("ssh to {0} failed: {1}; 'ssh {0}' must work without asking anything", destination, said));
  if (done.status == command_not_found) {
    throw Error(fmt::format(
        "{} has no prorata, neither at {} nor on the PATH of a command run by ssh; install version " PRORATA_VERSION
        " there{}",
        destination, printable(own_program().string()), said.empty() ? "" : " (" + said + ")"));
  }
  if (done.status == does_not_run)
    throw Error(fmt::format("prorata on {} does not run: {}; install what it lacks, or a build for that machine",
                            destination, said));
  if (done.status == has_other_version) {
    throw Error(fmt::format("on {}, {}, and this is prorata " PRORATA_VERSION "; install the same version on both",
                            destination, last_lines(done.errors, 1)));
  }
}

// Every public key, and the node's own secret if it is here.
Json keys_for(const fs::path& folder, const NodeConfig& node) {
  Json files = Json::object();
  for (const Half half : {Half::public_key, Half::secret_key}) {
    for (const auto& [holder, path] : key_files(folder, half)) {
      if (half == Half::secret_key && holder != KeyHolder::node(node.name)) continue;
      files[holder.file_name(half)] = format_key_file(read_key_file(path, half), half);
    }
  }
  return files;
}

void write_private_file(const fs::path& path, const std::string& text) {
  AtomicFile file(path, 0600);
  file.write(text);
  file.commit();
}

// A public key that was not sent is deleted, so that removing one takes effect everywhere.
void mirror_keys(const fs::path& folder, const Json& files) {
  fs::create_directories(folder);
  for (const auto& [name, text] : files.items()) write_private_file(folder / fs::path(name).filename(), text);
  for (const auto& [holder, path] : key_files(folder, Half::public_key)) {
    if (!files.contains(path.filename().string())) fs::remove(path);
  }
}

Outcome carry_out_request(const Json& request, const KeepAlive& keep_alive) {
  const std::string text = request.at("file");
  const Order order = request.at("order");
  ClusterConfig cluster = parse_cluster(text, "the cluster file");
  const NodeConfig& node = cluster.node_called(request.at("node"));
  if (order == Order::start) {
    const fs::path folder = folder_for(cluster, node);
    write_private_file(cluster.path = folder / "cluster.yaml", text);
    if (cluster.keys) mirror_keys(cluster.keys.emplace(folder / "keys"), request.at("keys"));
  }
  return carry_out_here(order, cluster, node, keep_alive);
}

}  // namespace

// Counts one connection that has not logged in yet. The constructor waits while there are logins_at_once_max.
class Ssh::Login {
 public:
  explicit Login(Ssh& ssh) : ssh_(ssh) {
    std::unique_lock lock(ssh_.mutex_);
    ssh_.login_ended_.wait(lock, [&] { return ssh_.logins_ < logins_at_once_max; });
    ++ssh_.logins_;
  }
  Login(const Login&) = delete;
  Login& operator=(const Login&) = delete;
  ~Login() {
    const std::scoped_lock lock(ssh_.mutex_);
    --ssh_.logins_;
    ssh_.login_ended_.notify_one();
  }

 private:
  Ssh& ssh_;
};

Finished Ssh::run_obey(Order order, const std::string& destination, std::string_view request) {
  auto login = std::make_unique<Login>(*this);
  const RunningCommand command({"sh", "-c", fmt::format(R"(exec {} "$@")", command_), "sh", "-T", "-o", "BatchMode=yes",
                                "-o", "ConnectTimeout=15", "--", destination, remote_command(order)},
                               request);
  StallTimer timer(timing::ssh_silence_max);
  while (!command.ends_within(timing::process_poll_period) &&
         !timer.has_stalled(std::to_string(command.output_bytes()))) {
    if (command.output_bytes() > 0) login.reset();
  }
  return command.finish();
}

Outcome carry_out_there(Order order, const ClusterConfig& cluster, const NodeConfig& node, Ssh& ssh) {
  const bool sends_keys = cluster.keys && order == Order::start;
  std::string request;  // CBOR, since the file need not be UTF-8
  Json::to_cbor({{"order", order},
                 {"node", node.name},
                 {"file", read_document_file(cluster.path)},
                 {"keys", sends_keys ? keys_for(cluster.keys.value_or(""), node) : Json::object()}},
                request);
  const std::string destination = node.ssh.value_or(node.address.host);
  const Finished done = ssh.run_obey(order, destination, request);
  require_obeyed(done, destination);
  try {
    return Json::parse(last_lines(done.output, 1));  // a login script may print before it
  } catch (const Json::exception&) {
    throw Error(fmt::format("prorata on {} did not answer as expected: {}; install the same version there", destination,
                            last_lines(done.errors, 2)));
  }
}

std::string obey(const std::string& request, const KeepAlive& keep_alive) {
  Instant last_call = std::chrono::steady_clock::now();
  const auto keep_alive_if_due = [&] {
    const Instant now = std::chrono::steady_clock::now();
    if (now - last_call < timing::ssh_keep_alive_period) return;
    last_call = now;
    keep_alive();
  };
  Outcome outcome;
  try {
    outcome = carry_out_request(Json::from_cbor(request), keep_alive_if_due);
  } catch (const Json::exception&) {
    throw InputError("this command is for 'prorata up' and 'prorata down' of the same version to call");
  } catch (const std::runtime_error& error) {
    outcome = {.failed = true, .state = "failed", .detail = error.what(), .log = ""};
  }
  return Json(outcome).dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace prorata::launch
