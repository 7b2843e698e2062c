#pragma once

#include <string>

#include "prorata/reports.hpp"

namespace prorata {

// What a client used during one call.
struct ClientLoad {
  double seconds = 0;
  Timing timing{};
  double thread_seconds = 0;   // of CPU, on the calling thread
  double process_seconds = 0;  // on all its threads, among them those that encrypt
  double cores = 1;
  std::size_t bytes = 0;  // in the busier direction
  double link = 0;        // bytes a second to the best-connected agent; 0 if unknown
};

// A sentence if the client's link or CPU held the call back, and otherwise nothing.
std::string name_bottleneck(const ClientLoad& load);

}  // namespace prorata
