#pragma once

#include <fmt/core.h>

#include "prorata/client.hpp"
#include "wire/net/identity.hpp"

namespace prorata {

// A fresh name for a stored matrix. The destructor removes the matrix, even one whose commit was interrupted. It first
// clears the client's observer, which may be what threw, and would interrupt the removal too.
class TemporaryMatrix {
 public:
  TemporaryMatrix(Client& client, std::string_view prefix, std::vector<std::string>& warnings)
      : client_(client), name_(fmt::format("{}-{:016x}", prefix, fresh_identity())), warnings_(warnings) {}
  TemporaryMatrix(const TemporaryMatrix&) = delete;
  TemporaryMatrix& operator=(const TemporaryMatrix&) = delete;

  ~TemporaryMatrix() {
    if (is_kept_) return;
    client_.observe(nullptr);
    try {
      client_.remove(name_);
    } catch (const std::exception& error) {
      if (dynamic_cast<const NotFound*>(&error) == nullptr)
        warnings_.push_back(fmt::format("could not remove the stored matrix; run 'prorata rm {}'", name_));
    }
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  void keep() { is_kept_ = true; }

 private:
  Client& client_;
  std::string name_;
  std::vector<std::string>& warnings_;
  bool is_kept_ = false;
};

}  // namespace prorata
