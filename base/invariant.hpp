#pragma once

#include <source_location>

namespace prorata {

[[noreturn]] void invariant_broken(const std::source_location& where);

// Guards our own state, in releases too. Bad input never gets here: it earns an Error.
// Throws std::logic_error instead of aborting, because the sink runs inside users' programs.
inline void invariant(bool holds, const std::source_location& where = std::source_location::current()) {
  if (!holds) invariant_broken(where);
}

}  // namespace prorata
