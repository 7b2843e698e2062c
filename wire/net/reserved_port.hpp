#pragma once

#include <cstdint>

#include "base/system/descriptor.hpp"

namespace prorata {

// Reserves a free TCP port on loopback: the system assigns it to nobody else, but a listener that names it can bind it.
class ReservedPort {
 public:
  ReservedPort();

  [[nodiscard]] std::uint16_t number() const { return number_; }

 private:
  Descriptor socket_;
  std::uint16_t number_ = 0;
};

}  // namespace prorata
