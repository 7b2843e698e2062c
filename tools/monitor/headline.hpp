#pragma once

#include <cstdint>
#include <string>

#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

enum class Health : std::uint8_t { good, warning, bad };
const char* name_of(Health health);

struct Headline {
  Health health = Health::good;
  std::string text;
};

// The worst thing that is true of the cluster, and then how many agents are up.
Headline headline_of(const Picture& picture);

}  // namespace prorata::monitor
