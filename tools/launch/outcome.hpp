#pragma once

#include <cstdint>
#include <string>

namespace prorata::launch {

enum class Order : std::uint8_t { start, stop };

struct Outcome {
  bool failed = false;
  std::string state;   // such as "started" or "not running"
  std::string detail;  // why it failed, or else what the operator may want to know
  int pid = 0;         // of an agent that runs
  std::string log;     // a file or a command, on the node's machine
};

}  // namespace prorata::launch
