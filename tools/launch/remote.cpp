#include "tools/launch/remote.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/system/atomic_file.hpp"
#include "base/text.hpp"
#include "config/document.hpp"
#include "prorata/error.hpp"
#include "tools/launch/here.hpp"
#include "tools/launch/remote_program.hpp"
#include "tools/launch/timing.hpp"
#include "wire/net/keys.hpp"

namespace prorata::launch {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, failed, state, detail, pid, log)

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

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

Outcome carry_out_there(Order order, const ClusterConfig& cluster, const NodeConfig& node, Ssh& ssh,
                        Archives* archives) {
  const bool sends_keys = cluster.keys && order == Order::start;
  std::string request;  // CBOR, since the file need not be UTF-8
  Json::to_cbor({{"order", order},
                 {"node", node.name},
                 {"file", read_document_file(cluster.path)},
                 {"keys", sends_keys ? keys_for(cluster.keys.value_or(""), node) : Json::object()}},
                request);
  const std::string destination = node.ssh.value_or(node.address.host);
  const auto [done, installed_in] = run_obey(order, request, ssh, destination, archives);
  try {
    Outcome outcome = Json::parse(last_lines(done.output, 1));  // a login script may print before it
    if (!installed_in.empty() && !outcome.failed)
      outcome.detail =
          fmt::format("installed in {}{}{}", installed_in, outcome.detail.empty() ? "" : "; ", outcome.detail);
    return outcome;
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
