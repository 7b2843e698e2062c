#pragma once

#include <functional>

#include "tools/monitor/watcher.hpp"

namespace prorata::monitor {

// Takes over the terminal until the user quits or `is_interrupted`. Returns false, having done nothing, if standard
// input and output are not a terminal that can do it.
bool run_top(Watcher& watcher, const std::function<bool()>& is_interrupted);

}  // namespace prorata::monitor
