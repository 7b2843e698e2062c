#pragma once

#include <cstddef>
#include <functional>

namespace prorata {

// Calls an action with each number below a count, perhaps on several threads at once, and returns when all are done.
using ForEach = void (*)(std::size_t count, const std::function<void(std::size_t)>& action);

inline void in_turn(std::size_t count, const std::function<void(std::size_t)>& action) {
  for (std::size_t index = 0; index < count; ++index) action(index);
}

}  // namespace prorata
