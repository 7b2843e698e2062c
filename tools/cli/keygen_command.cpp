#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/table.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/key_folder.hpp"
#include "tools/cli/output.hpp"
#include "tools/monitor/json.hpp"
#include "wire/net/own_keys.hpp"

namespace prorata::cli {

void keygen(const Options& options) {
  const ClusterConfig cluster = load_cluster(options.cluster_file());
  if (!cluster.keys) throw InputError(cluster.file + ": it names no folder for keys; add 'keys: keys/' at the top");
  const std::filesystem::path& folder = *cluster.keys;
  monitor::Json keys = monitor::Json::array();
  std::vector<Row> rows{{"for", "key", "secret file", "goes only to"}};
  for (const auto& [holder, name, machine, is_read_only, state] :
       provide_keys(cluster, folder, options.clients, options.read_only)) {
    const std::string role = holder.role == Role::node ? "node" : "client";
    keys.push_back({{"name", name},
                    {"role", role},
                    {"state", state},
                    {"read_only", is_read_only},
                    {"public_file", folder / holder.file_name(Half::public_key)},
                    {"secret_file", folder / holder.file_name(Half::secret_key)}});
    rows.push_back({fmt::format("{}{} {}", is_read_only ? "read-only " : "", role, name), state,
                    printable(holder.file_name(Half::secret_key)), machine});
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
