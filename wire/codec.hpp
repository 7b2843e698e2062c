#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "prorata/error.hpp"
#include "wire/messages.hpp"

namespace prorata {

inline constexpr std::uint32_t wire_version = 2;

// A message that is damaged, or that no sound peer would send. It is dropped and counted.
class Malformed : public Error {
 public:
  using Error::Error;
};

// A message from another cluster, or in a protocol version that we do not speak. The text names both sides.
class Incompatible : public Error {
 public:
  using Error::Error;
};

void require(bool holds, const char* what);

// The header frame. The payload travels as it is, in a second frame, and the header carries its hash.
std::string encode(const Message& message, const std::string& cluster);

// Checks all that can be checked without knowing the receiver's state. Throws Malformed or Incompatible.
Message decode(std::span<const std::byte> header, Bytes payload, const std::string& cluster);

}  // namespace prorata
