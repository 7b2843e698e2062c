#pragma once

#include <functional>

#include "base/address.hpp"
#include "tools/monitor/watcher.hpp"

namespace prorata::monitor {

// Serves the page at / and the watcher's picture at /api/cluster, until SIGTERM or SIGINT. Throws Error if it cannot
// listen there.
void run_dashboard(const Watcher& watcher, const Address& address, const std::function<void()>& on_listening);

}  // namespace prorata::monitor
