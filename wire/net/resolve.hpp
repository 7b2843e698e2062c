#pragma once

#include <functional>
#include <future>
#include <vector>

#include "base/address.hpp"

namespace prorata {

// All numeric addresses of a host name, in the system's order of preference. May block, and throws Error.
using Resolver = std::function<std::vector<Address>(const Address&)>;

std::vector<Address> resolve_with_system(const Address& address);

// Runs `resolver` on a thread of its own that nobody ever waits for, so a slow name stalls nothing else.
std::future<std::vector<Address>> resolve_in_background(const Resolver& resolver, const Address& address);

}  // namespace prorata
