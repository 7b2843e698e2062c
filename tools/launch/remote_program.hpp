#pragma once

#include <string>

#include "tools/launch/archives.hpp"
#include "tools/launch/outcome.hpp"
#include "tools/launch/ssh.hpp"

// Finds prorata on another machine, or installs it there, with nothing but that machine's shell.
namespace prorata::launch {

struct Obeyed {
  Finished done;
  std::string installed_in;  // empty unless it had to be installed
};

// Runs `prorata obey` at `destination`. With `archives`, a machine that lacks this version gets it. Throws Error.
Obeyed run_obey(Order order, std::string_view request, Ssh& ssh, const std::string& destination, Archives* archives);

}  // namespace prorata::launch
