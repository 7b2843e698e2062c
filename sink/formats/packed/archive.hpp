#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace prorata {

bool is_archive(std::string_view start);  // tar or zip

// The files in an archive that is in memory. Nothing goes to disk. All members throw InputError.
class Archive {
 public:
  // All that is read from it may take `bytes_max` together, or as much as the archive does.
  Archive(Bytes contents, std::size_t bytes_max);

  [[nodiscard]] bool has(std::string_view name) const;
  // The member that the user has named, or else the only one that looks like a matrix. Lists them if there are several.
  // If the member is an archive too, `wanted` becomes what is wanted of that.
  [[nodiscard]] std::string choose(std::optional<std::string>& wanted, std::vector<std::string>& warnings) const;
  Bytes read(std::string_view name);

 private:
  Bytes contents_;
  std::size_t bytes_max_;
  std::size_t bytes_read_ = 0;
  std::vector<std::string> names_;  // of the regular files, in order
  std::set<std::string> matrices_;  // those that look like one, by their names or their first bytes
};

struct NewMember {
  std::string name;
  std::string head;  // its contents are `head` and then `body`
  std::span<const std::byte> body{};
};

// Writes a zip archive without compression, which would take longer than fetching the matrix does.
void write_zip(std::span<const NewMember> members, const std::function<void(std::span<const std::byte>)>& write);

}  // namespace prorata
