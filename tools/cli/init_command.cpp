#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/system/atomic_file.hpp"
#include "base/system/paths.hpp"
#include "base/text.hpp"
#include "config/first_file.hpp"
#include "prorata/error.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/key_folder.hpp"
#include "tools/cli/output.hpp"
#include "wire/net/identity.hpp"

namespace prorata::cli {
namespace {

[[noreturn]] void refuse_existing(const std::filesystem::path& path) {
  throw InputError(fmt::format("{}: it exists, and init overwrites nothing; edit it, or name a new file with -o",
                               printable(path.string())));
}

}  // namespace

void init(const Options& options) {
  const std::filesystem::path path = expand_home(options.output.empty() ? "cluster.yaml" : options.output);
  if (path == "-") throw InputError("-o: init makes keys beside the file, so name one");
  std::error_code ignored;
  if (exists(symlink_status(path, ignored))) refuse_existing(path);
  // Agents file their stored blocks under the cluster's name, so two clusters must not come by the same.
  const std::string stem = escape_name(path.stem().string());
  const std::string name = fmt::format("{:.40}-{:04x}", stem, fresh_identity() % 0x10000);
  const std::string text = first_cluster_file(name, stem == "cluster" ? "keys/" : stem + "-keys/", options.hosts);
  const ClusterConfig cluster = parse_cluster(text, path);
  const std::filesystem::path folder = cluster.keys.value_or("");

  AtomicFile file(path);
  file.write(text);
  const std::vector<ProvidedKey> keys = provide_keys(cluster, folder, {}, false);
  if (!file.commit_unless_taken()) refuse_existing(path);

  const auto made = static_cast<std::size_t>(std::ranges::count(keys, "made", &ProvidedKey::state));
  const std::string next = "prorata up -c " + shell_word(path.string());
  if (options.json) {
    print_json({{"file", path}, {"keys", folder}, {"nodes", cluster.node_names()}, {"next", next}});
    return;
  }
  fmt::print("wrote {} with {}, and {} in {}{}\nStart the agents with:\n\n  {}\n", cluster.file,
             format_count(cluster.nodes.size(), "node"), format_count(made, "new key"), printable(folder.string()),
             made < keys.size() ? ", whose other keys stay as they were" : "", printable(next));
}

}  // namespace prorata::cli
