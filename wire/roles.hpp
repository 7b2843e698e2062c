#pragma once

#include <cstdint>

#include "wire/messages.hpp"

// What an agent checks about a well-formed message before it acts on it.
namespace prorata {

// Throws Malformed if a client has sent what only nodes may, or if it acts on a job that is not its sender's own.
void require_fitting_sender(const Message& message);

// The highest of the counters in it that its receiver would adopt and count on from.
std::uint64_t highest_counter(const Message& message);

}  // namespace prorata
