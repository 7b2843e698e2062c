#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>

#include "agent/outbox.hpp"
#include "agent/storage/state_files.hpp"
#include "base/system/descriptor.hpp"

namespace prorata {

// An agent's own folder, which it holds locked.
class StateDirectory {
 public:
  // Creates the folder if needed. Throws InputError, without changing it, if it is in use or of a newer format.
  explicit StateDirectory(std::filesystem::path path);

  // Reads all files, and marks the directory as `owner`'s. Throws InputError, without changing it, if it belongs to
  // another node. `on_read` is given the size of each piece that has been read.
  [[nodiscard]] Restored load(const Owner& owner, const std::function<void(std::size_t)>& on_read);

  // May be called on any thread. Throws Error.
  void carry_out(const DiskOrder& order, const std::stop_token& stop = {}) const;

 private:
  void take_lock_file(int open_flags);
  [[nodiscard]] SavedFile saved_file(const std::string& name) const;
  [[nodiscard]] bool has_sound_format() const;
  [[nodiscard]] bool has_sound_owner(const Owner& owner) const;
  [[noreturn]] void refuse(const std::string& why) const;
  [[noreturn]] void refuse_as_newer(const std::string& finding) const;

  std::filesystem::path path_;
  Descriptor folder_;
  Descriptor lock_;
};

}  // namespace prorata
