#pragma once

#include <cstdint>

#include "wire/messages.hpp"

// What an agent checks about a well-formed message before it acts on it.
namespace prorata {

// Throws Malformed unless it is the kind of message that its sender, a node or a sink, may send to an agent, and
// any job that it acts on is that sink's own.
void require_fitting_sender(const Message& message);

// The highest of the counters in it that its receiver would adopt and count on from.
std::uint64_t highest_counter(const Message& message);

}  // namespace prorata
