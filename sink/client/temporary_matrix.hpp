#pragma once

#include <fmt/format.h>

#include "prorata/client.hpp"
#include "sink/runtime/report.hpp"
#include "wire/net/identity.hpp"

namespace prorata {

// A fresh name for a stored matrix. The destructor removes the matrix, even one whose commit was interrupted. Meanwhile
// the client has no observer, since that may be what threw, and would interrupt the removal too.
class TemporaryMatrix {
 public:
  TemporaryMatrix(Client& client, std::string_view prefix, std::vector<std::string>& warnings)
      : client_(client), name_(fmt::format("{}-{:016x}", prefix, fresh_identity())), warnings_(warnings) {}
  TemporaryMatrix(const TemporaryMatrix&) = delete;
  TemporaryMatrix& operator=(const TemporaryMatrix&) = delete;

  ~TemporaryMatrix() {
    if (is_kept_) return;
    auto observer = client_.exchange_observer(nullptr);
    try {
      client_.remove(name_);
    } catch (const std::exception& error) {
      if (dynamic_cast<const NotFound*>(&error) == nullptr)
        warnings_.push_back(fmt::format("could not remove the stored matrix; run 'prorata rm {}'", name_));
    }
    client_.observe(std::move(observer));
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  void keep() { is_kept_ = true; }

 private:
  Client& client_;
  std::string name_;
  std::vector<std::string>& warnings_;
  bool is_kept_ = false;
};

// Calls `use` with the matrix that `put` stores under a temporary name. The warnings of storing and removing it join
// those in the `report` of what `use` returns.
auto with_temporary(Client& client, std::string_view prefix, const auto& put, const auto& use) {
  std::vector<std::string> of_removal;
  auto result = [&] {
    const TemporaryMatrix temporary(client, prefix, of_removal);
    const StoredMatrix stored = put(temporary.name());
    auto made = use(stored);
    add_new(stored.warnings(), made.report.warnings);
    add_new(stored.caveats(), made.report.caveats);
    return made;
  }();
  add_new(of_removal, result.report.warnings);
  return result;
}

}  // namespace prorata
