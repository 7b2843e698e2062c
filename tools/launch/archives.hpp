#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <semaphore>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace prorata::launch {

// What `up --install` copies: the archives that the user has named, and for machines of this one's kind, by default,
// this program with the libraries that it has loaded. Several threads may use it at once.
class Archives {
  // The copies share this machine's link, and each takes the memory of one archive.
  static constexpr std::ptrdiff_t copies_at_once_max = 4;
  using Copies = std::counting_semaphore<copies_at_once_max>;

 public:
  // The right to copy an archive.
  class Turn {
   public:
    Turn(Bytes contents, Copies& copies) : contents_(std::move(contents)), copies_(copies) { copies_.acquire(); }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { copies_.release(); }

    [[nodiscard]] std::string_view contents() const { return contents_.text(); }

   private:
    Bytes contents_;
    Copies& copies_;
  };

  explicit Archives(const std::vector<std::string>& files);  // throws InputError

  // `machine` is what `uname -m` prints at `destination`. Throws Error if there is no archive for that.
  [[nodiscard]] Turn take(const std::string& machine, const std::string& destination);

 private:
  [[nodiscard]] Bytes contents_for(const std::string& machine, const std::string& destination);

  std::mutex mutex_;
  std::map<std::string, Bytes> by_machine_;
  Copies copies_{copies_at_once_max};
};

}  // namespace prorata::launch
