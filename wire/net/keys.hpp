#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// CURVE keys, and the folder that holds them as ROLE.NAME.public and ROLE.NAME.secret. A holder is listed by its
// public file being there. No message ever quotes what is in a key file.
namespace prorata {

using Key = std::string;  // 40 characters of Z85

enum class Role : std::uint8_t { node, client };
enum class Half : std::uint8_t { public_key, secret_key };

struct KeyHolder {
  Role role = Role::client;
  std::string word;  // its name, after escape_name()

  static KeyHolder node(std::string_view name);
  static KeyHolder client(std::string_view name);

  [[nodiscard]] std::string file_name(Half half) const;
  bool operator==(const KeyHolder&) const = default;
};

struct KeyPair {
  Key public_key;
  Key secret_key;

  static KeyPair generate();
  static KeyPair from_secret(Key secret_key);
};

struct KeyFile {
  Key key;
  bool is_read_only = false;  // in a client's public file, so that the agents' own copy decides
};

std::string format_key_file(const KeyFile& file, Half half);
KeyFile parse_key_file(std::string_view text, Half half);             // throws InputError
KeyFile read_key_file(const std::filesystem::path& path, Half half);  // its InputError names the file

// The public or the secret key files in a folder, sorted by name. Empty if the folder cannot be read.
std::vector<std::pair<KeyHolder, std::filesystem::path>> key_files(const std::filesystem::path& folder, Half half);

// The public keys that may connect. A damaged file, or a key that appears under two names, is left out.
class AllowList {
 public:
  AllowList() = default;
  AllowList(const std::filesystem::path& folder, std::vector<std::string>& warnings);

  [[nodiscard]] const KeyHolder* holder_of(const Key& key) const;
  [[nodiscard]] const Key* key_of(const KeyHolder& holder) const;
  [[nodiscard]] bool is_read_only(const Key& key) const { return read_only_.contains(key); }
  [[nodiscard]] std::size_t size() const { return holders_.size(); }
  [[nodiscard]] std::uint64_t digest() const;

 private:
  std::map<Key, KeyHolder> holders_;
  std::set<Key> read_only_;
};

struct Keys {
  KeyPair own;
  AllowList listed;
};

}  // namespace prorata
