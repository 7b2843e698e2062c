#pragma once

#include <string>

#include "base/random.hpp"

namespace prorata::fuzz {

// Changes one field somewhere in a protobuf message, often to a value on an edge, and keeps the message well formed.
// Flipping bytes mostly breaks a length instead, and so never gets past the parser.
std::string mutate_field(const std::string& message, Random& random);

}  // namespace prorata::fuzz
