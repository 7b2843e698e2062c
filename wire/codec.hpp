#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "prorata/error.hpp"
#include "wire/messages.hpp"

namespace prorata {

inline constexpr std::uint32_t wire_version = 3;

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

// What shows that a payload has arrived intact. An encrypted connection does so itself, and then a hash is wasted time.
enum class Integrity : std::uint8_t { by_hash, by_connection };

// The header frame. The payload travels as it is, in a second frame, and the header carries its hash.
std::string encode(const Message& message, const std::string& cluster, Integrity integrity = Integrity::by_hash);

// Checks all that can be checked without knowing the receiver's state. Throws Malformed or Incompatible.
Message decode(std::span<const std::byte> header, Bytes payload, const std::string& cluster,
               Integrity integrity = Integrity::by_hash);

}  // namespace prorata
