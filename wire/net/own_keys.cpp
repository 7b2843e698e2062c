#include "wire/net/own_keys.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/system/process.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

namespace fs = std::filesystem;

KeyPair read_secret(const fs::path& file) {
  std::error_code error;
  if (!fs::exists(file, error) && !error) {
    throw InputError(
        fmt::format("{}: there is no such key; copy it here from where 'prorata keygen' made it, or run that",
                    printable(file.string())));
  }
  return KeyPair::from_secret(read_key_file(file, Half::secret_key).key);
}

std::optional<KeyPair> secret_from_systemd() {
  const std::optional<std::string> folder = environment_variable("CREDENTIALS_DIRECTORY");
  if (!folder) return std::nullopt;
  const fs::path file = fs::path(*folder) / "node.secret";
  // The unit falls back on a blank credential, so that a cluster without keys can start.
  std::error_code error;
  if (fs::file_size(file, error) <= 1 || error) return std::nullopt;
  return read_secret(file);
}

KeyHolder own_client(const fs::path& folder) {
  if (const std::optional<std::string> name = environment_variable("PRORATA_CLIENT")) return KeyHolder::client(*name);
  auto secrets = key_files(folder, Half::secret_key);
  std::erase_if(secrets, [](const auto& file) { return file.first.role != Role::client; });
  return secrets.size() == 1 ? secrets.front().first : KeyHolder::client(default_client);
}

}  // namespace

AllowList load_allow_list(const KeyFolder& folder, std::vector<std::string>& warnings) {
  AllowList listed(folder.path, warnings);
  std::vector<std::string> unlisted;
  for (const std::string& node : folder.nodes) {
    if (listed.key_of(KeyHolder::node(node)) == nullptr) unlisted.push_back(node);
  }
  if (!unlisted.empty()) {
    warnings.push_back(
        fmt::format("{}: no public key here lets in {}; run 'prorata keygen', or copy the .public files here",
                    printable(folder.path.string()), join(unlisted)));
  }
  return listed;
}

Keys load_node_keys(const KeyFolder& folder, const std::string& node, PreferredSecret preferred,
                    std::vector<std::string>& warnings) {
  const KeyHolder self = KeyHolder::node(node);
  const fs::path file = folder.path / self.file_name(Half::secret_key);
  // A service may be given a folder for the public keys alone, since only root can read the secrets there.
  const bool skips_credential = preferred == PreferredSecret::folder_of_keys && access(file.c_str(), R_OK) == 0;
  std::optional<KeyPair> own = skips_credential ? std::nullopt : secret_from_systemd();
  if (!own) {
    own = read_secret(file);
    if ((fs::status(file).permissions() & (fs::perms::group_read | fs::perms::others_read)) != fs::perms::none) {
      warnings.push_back(printable(file.string()) + ": other users can read this secret; 'chmod 600' it");
    }
  }
  Keys keys{.own = std::move(*own), .listed = load_allow_list(folder, warnings)};
  if (const Key* listed = keys.listed.key_of(self); listed != nullptr && *listed != keys.own.public_key) {
    throw InputError(
        fmt::format("{}: it does not belong to the secret key of {}; copy both files from one 'prorata keygen'",
                    printable((folder.path / self.file_name(Half::public_key)).string()), quote(node)));
  }
  return keys;
}

Keys load_client_keys(const fs::path& folder) {
  std::vector<std::string> warnings;  // a node whose key is in doubt is reported when it is dialled
  try {
    return {.own = read_secret(folder / own_client(folder).file_name(Half::secret_key)),
            .listed = AllowList(folder, warnings)};
  } catch (const InputError& error) {
    throw ClusterError(
        fmt::format("this client needs a key to get in, which $PRORATA_CLIENT can name: {}", error.what()));
  }
}

}  // namespace prorata
