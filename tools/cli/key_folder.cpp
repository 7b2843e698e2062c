#include "tools/cli/key_folder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/system/atomic_file.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "wire/net/own_keys.hpp"

namespace prorata::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t file_name_bytes_max = 255;

bool write_new(const fs::path& path, const KeyFile& contents, Half half) {
  AtomicFile file(path, half == Half::secret_key ? 0600 : 0644);
  file.write(format_key_file(contents, half));
  return file.commit_unless_taken();
}

// Makes a missing key pair and says what it did. A secret without its public file was revoked, and stays so.
std::string provide(const fs::path& folder, const ProvidedKey& key) {
  const fs::path secret = folder / key.holder.file_name(Half::secret_key);
  const fs::path listed = folder / key.holder.file_name(Half::public_key);
  if (fs::exists(listed)) return fs::exists(secret) ? "kept" : "kept; the secret is elsewhere";
  const KeyPair pair = KeyPair::generate();
  if (!write_new(secret, {pair.secret_key}, Half::secret_key)) return "shut out; delete the secret for a new key";
  write_new(listed, {pair.public_key, key.is_read_only}, Half::public_key);
  return "made";
}

std::vector<ProvidedKey> wanted_keys(const ClusterConfig& cluster, const fs::path& folder,
                                     const std::vector<std::string>& clients, bool are_read_only) {
  std::vector<ProvidedKey> wanted;
  wanted.reserve(cluster.nodes.size());
  for (const NodeConfig& node : cluster.nodes)
    wanted.push_back({KeyHolder::node(node.name), node.name, node.address.host});
  std::vector<std::string> ignored;  // the caller warns of damaged files
  const AllowList listed(folder, ignored);
  const auto add_client = [&](const KeyHolder& holder, const std::string& name, bool is_read_only) {
    if (std::ranges::count(wanted, holder, &ProvidedKey::holder) > 0) return;
    const Key* key = listed.key_of(holder);
    if (key != nullptr && is_read_only && !listed.is_read_only(*key)) {
      throw InputError(fmt::format(
          "client {} already has a key with all rights; choose another name, or delete {} and its secret first",
          quote(name), printable((folder / holder.file_name(Half::public_key)).string())));
    }
    wanted.push_back({holder, name, "wherever it runs", key != nullptr ? listed.is_read_only(*key) : is_read_only});
  };
  for (const std::string& name : clients) {
    if (!is_valid_name(name))
      throw InputError(fmt::format("--client: {} is not a name; use printable text", quote(name)));
    add_client(KeyHolder::client(name), name, are_read_only);
  }
  for (const auto& [holder, path] : key_files(folder, Half::public_key)) {
    if (holder.role == Role::client) add_client(holder, printable(holder.word), false);
  }
  if (wanted.size() == cluster.nodes.size())
    add_client(KeyHolder::client(default_client), std::string(default_client), false);
  for (const ProvidedKey& key : wanted) {
    if (key.holder.file_name(Half::secret_key).size() <= file_name_bytes_max) continue;
    throw InputError(fmt::format("{} is too long to name a key file; shorten it", quote(key.name)));
  }
  return wanted;
}

}  // namespace

std::vector<ProvidedKey> provide_keys(const ClusterConfig& cluster, const fs::path& folder,
                                      const std::vector<std::string>& clients, bool are_read_only) {
  std::vector<ProvidedKey> keys = wanted_keys(cluster, folder, clients, are_read_only);
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    throw InputError(fmt::format("{}: cannot make this folder for the keys: {}; choose another",
                                 printable(folder.string()), error.message()));
  for (ProvidedKey& key : keys) key.state = provide(folder, key);
  return keys;
}

}  // namespace prorata::cli
