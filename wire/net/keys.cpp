#include "wire/net/keys.hpp"

#include <fmt/format.h>
#include <zmq.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/bytes.hpp"
#include "base/numbers.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t key_length = 40;
constexpr std::size_t file_bytes_max = 4 * kibibyte;
constexpr std::string_view read_only_mark = " read-only";
constexpr std::string_view z85 =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

using KeyText = std::array<char, key_length + 1>;

std::string_view word_for(Half half) { return half == Half::public_key ? "public" : "secret"; }
std::string_view prefix_for(Role role) { return role == Role::node ? "node." : "client."; }
std::string label_for(Half half) { return fmt::format("prorata-{}-key", word_for(half)); }

bool is_key(const std::string& text) {
  std::array<std::uint8_t, 32> bytes{};
  return text.size() == key_length && text.find_first_not_of(z85) == std::string::npos &&
         zmq_z85_decode(bytes.data(), text.c_str()) != nullptr;
}

void require_curve(int result) {
  if (result != 0) throw Error("this libzmq was built without CURVE, so it cannot use keys; install one that has it");
}

}  // namespace

KeyHolder KeyHolder::node(std::string_view name) { return {.role = Role::node, .word = escape_name(name)}; }

KeyHolder KeyHolder::client(std::string_view name) { return {.role = Role::client, .word = escape_name(name)}; }

std::string KeyHolder::file_name(Half half) const {
  return fmt::format("{}{}.{}", prefix_for(role), word, word_for(half));
}

KeyPair KeyPair::generate() {
  KeyText public_key{};
  KeyText secret_key{};
  require_curve(zmq_curve_keypair(public_key.data(), secret_key.data()));
  return {.public_key = public_key.data(), .secret_key = secret_key.data()};
}

KeyPair KeyPair::from_secret(Key secret_key) {
  KeyText public_key{};
  require_curve(zmq_curve_public(public_key.data(), secret_key.c_str()));
  return {.public_key = public_key.data(), .secret_key = std::move(secret_key)};
}

std::string format_key_file(const KeyFile& file, Half half) {
  return fmt::format("{} {}{}\n", label_for(half), file.key, file.is_read_only ? read_only_mark : "");
}

KeyFile parse_key_file(std::string_view text, Half half) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = trim(text);
  const Half other = half == Half::public_key ? Half::secret_key : Half::public_key;
  if (text.starts_with(label_for(other))) {
    throw InputError(fmt::format("it holds a {} key; copy the {} file here instead", word_for(other), word_for(half)));
  }
  const bool is_read_only = half == Half::public_key && text.ends_with(read_only_mark);
  if (is_read_only) text.remove_suffix(read_only_mark.size());
  Key key(text.starts_with(label_for(half)) ? trim(text.substr(label_for(half).size())) : "");
  if (!is_key(key))
    throw InputError(fmt::format("it is not a {} key from 'prorata keygen'; copy it again", word_for(half)));
  return {std::move(key), is_read_only};
}

KeyFile read_key_file(const fs::path& path, Half half) {
  const std::string text = read_text_file(path, file_bytes_max);
  try {
    return parse_key_file(text, half);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", printable(path.string()), error.what()));
  }
}

std::vector<std::pair<KeyHolder, fs::path>> key_files(const fs::path& folder, Half half) {
  std::vector<std::pair<KeyHolder, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator(); next.increment(error)) {
    const std::string stem = next->path().stem();
    for (const Role role : {Role::node, Role::client}) {
      if (!stem.starts_with(prefix_for(role))) continue;
      const KeyHolder holder{.role = role, .word = stem.substr(prefix_for(role).size())};
      if (!holder.word.empty() && next->path().filename() == holder.file_name(half))
        files.emplace_back(holder, next->path());
    }
  }
  std::ranges::sort(files, {}, [](const auto& file) -> const fs::path& { return file.second; });
  return files;
}

AllowList::AllowList(const fs::path& folder, std::vector<std::string>& warnings) {
  std::set<Key> shared;
  for (const auto& [holder, path] : key_files(folder, Half::public_key)) {
    try {
      const KeyFile file = read_key_file(path, Half::public_key);
      if (file.is_read_only && holder.role == Role::client) read_only_.insert(file.key);
      const auto [first, is_new] = holders_.try_emplace(file.key, holder);
      if (is_new) continue;
      shared.insert(first->first);
      warnings.push_back(fmt::format("{}: it has the same key as {}, so neither gets in; give each its own",
                                     printable(path.string()), printable(first->second.file_name(Half::public_key))));
    } catch (const InputError& error) {
      warnings.emplace_back(error.what());
    }
  }
  for (const Key& key : shared) holders_.erase(key);
}

const KeyHolder* AllowList::holder_of(const Key& key) const {
  const auto found = holders_.find(key);
  return found == holders_.end() ? nullptr : &found->second;
}

const Key* AllowList::key_of(const KeyHolder& holder) const {
  const auto found = std::ranges::find_if(holders_, [&](const auto& entry) { return entry.second == holder; });
  return found == holders_.end() ? nullptr : &found->first;
}

std::uint64_t AllowList::digest() const {
  std::string lines;
  for (const auto& [key, holder] : holders_)
    lines += fmt::format("{} {}{}\n", key, holder.file_name(Half::public_key), is_read_only(key) ? read_only_mark : "");
  return hash_of(lines);
}

}  // namespace prorata
