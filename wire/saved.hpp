#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "wire/messages.hpp"

// The encoding of what a state directory holds. Each `decode` validates, and throws Malformed.
namespace prorata {

// What comes before the blocks in a shard's file.
struct ShardHead {
  Stamp part;
  ShardShape shape;
  Bytes manifest;
  std::vector<std::uint64_t> hashes;  // of the blocks, in their order
};

struct Owner {
  std::string cluster;
  std::string node;

  bool operator==(const Owner&) const = default;
};

std::string encode(const Entry& entry);
std::string encode(const ShardHead& head);
std::string encode(const Owner& owner);

Entry decode_entry(std::string_view bytes);
ShardHead decode_shard_head(std::string_view bytes);
Owner decode_owner(std::string_view bytes);

}  // namespace prorata
