#pragma once

#include <cstdint>

#include "base/system/descriptor.hpp"

namespace prorata {

// A free TCP port on loopback. While this lives, the system gives it to nobody who asks for any port, yet a
// listener that names it can bind it.
class ReservedPort {
 public:
  ReservedPort();

  [[nodiscard]] std::uint16_t number() const { return number_; }

 private:
  Descriptor socket_;
  std::uint16_t number_ = 0;
};

}  // namespace prorata
