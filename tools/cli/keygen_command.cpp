#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/system/atomic_file.hpp"
#include "base/table.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/monitor/json.hpp"
#include "wire/net/own_keys.hpp"

namespace prorata::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t file_name_bytes_max = 255;

struct Wanted {
  KeyHolder holder;
  std::string name;
  std::string machine;  // where its secret belongs
};

bool write_new(const fs::path& path, const Key& key, Half half) {
  AtomicFile file(path, half == Half::secret_key ? 0600 : 0644);
  file.write(format_key_file(key, half));
  return file.commit_unless_taken();
}

// Makes a missing key pair and says what it did. A secret without its public file was revoked, and stays so.
std::string provide(const fs::path& folder, const KeyHolder& holder) {
  const fs::path secret = folder / holder.file_name(Half::secret_key);
  const fs::path listed = folder / holder.file_name(Half::public_key);
  if (fs::exists(listed)) return fs::exists(secret) ? "kept" : "kept; the secret is elsewhere";
  const KeyPair pair = KeyPair::generate();
  if (!write_new(secret, pair.secret_key, Half::secret_key)) return "shut out; delete the secret for a new key";
  write_new(listed, pair.public_key, Half::public_key);
  return "made";
}

std::vector<Wanted> wanted_keys(const ClusterConfig& cluster, const fs::path& folder,
                                const std::vector<std::string>& clients) {
  std::vector<Wanted> wanted;
  wanted.reserve(cluster.nodes.size());
  for (const NodeConfig& node : cluster.nodes)
    wanted.push_back({KeyHolder::node(node.name), node.name, node.address.host});
  const auto add_client = [&](const KeyHolder& holder, const std::string& name) {
    if (std::ranges::count(wanted, holder, &Wanted::holder) == 0) wanted.push_back({holder, name, "wherever it runs"});
  };
  for (const std::string& name : clients) {
    if (!is_valid_name(name))
      throw InputError(fmt::format("--client: {} is not a name; use printable text", quote(name)));
    add_client(KeyHolder::client(name), name);
  }
  for (const auto& [holder, path] : key_files(folder, Half::public_key)) {
    if (holder.role == Role::client) add_client(holder, printable(holder.word));
  }
  if (wanted.size() == cluster.nodes.size()) add_client(KeyHolder::client(default_client), std::string(default_client));
  for (const Wanted& key : wanted) {
    if (key.holder.file_name(Half::secret_key).size() <= file_name_bytes_max) continue;
    throw InputError(fmt::format("{} is too long to name a key file; shorten it", quote(key.name)));
  }
  return wanted;
}

}  // namespace

void keygen(const Options& options) {
  const ClusterConfig cluster = load_cluster(options.cluster_file());
  if (!cluster.keys) throw InputError(cluster.file + ": it names no folder for keys; add 'keys: keys/' at the top");
  const fs::path& folder = *cluster.keys;
  const std::vector<Wanted> wanted = wanted_keys(cluster, folder, options.clients);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw InputError(fmt::format("{}: cannot make it: {}; change 'keys'", printable(folder.string()), error.message()));

  monitor::Json keys = monitor::Json::array();
  std::vector<Row> rows{{"for", "key", "secret file", "goes only to"}};
  for (const auto& [holder, name, machine] : wanted) {
    const std::string state = provide(folder, holder);
    const std::string role = holder.role == Role::node ? "node" : "client";
    keys.push_back({{"name", name},
                    {"role", role},
                    {"state", state},
                    {"public_file", folder / holder.file_name(Half::public_key)},
                    {"secret_file", folder / holder.file_name(Half::secret_key)}});
    rows.push_back({fmt::format("{} {}", role, name), state, printable(holder.file_name(Half::secret_key)), machine});
  }
  std::vector<std::string> warnings = cluster.warnings;
  static_cast<void>(load_allow_list({cluster.keys.value_or(""), cluster.node_names()}, warnings));
  warn(warnings);
  if (options.json) {
    print_json({{"keys", keys}, {"warnings", warnings}});
  } else {
    fmt::print(
        "{}\nThe files are in {}. Every machine also needs all .public files, in its own 'keys' folder.\n"
        "'prorata up' copies what is needed to the agents that it starts without systemd.\n",
        format_table("<<<<", rows), printable(folder.string()));
  }
}

}  // namespace prorata::cli
