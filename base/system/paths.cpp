#include "base/system/paths.hpp"

#include <pwd.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

#include "base/numbers.hpp"
#include "base/system/process.hpp"

namespace prorata {
namespace {

// An empty `user` is the one who runs this process.
std::optional<std::string> home_of(const std::string& user) {
  if (std::optional<std::string> home = environment_variable("HOME"); home && user.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(64 * kibibyte);
  if (user.empty()) {
    getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
  } else {
    getpwnam_r(user.c_str(), &entry, strings.data(), strings.size(), &found);
  }
  return found != nullptr ? std::optional<std::string>(found->pw_dir) : std::nullopt;
}

}  // namespace

std::filesystem::path expand_home(const std::filesystem::path& path) {
  const std::string& text = path.native();
  if (!text.starts_with('~')) return path;
  const std::size_t slash = std::min(text.find('/'), text.size());
  const std::optional<std::string> home = home_of(text.substr(1, slash - 1));
  return home ? *home + text.substr(slash) : text;
}

}  // namespace prorata
