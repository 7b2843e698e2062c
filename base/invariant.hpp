#pragma once

#include <source_location>

namespace prorata {

[[noreturn]] void invariant_broken(const std::source_location& where);

// Checks our own state, in releases too; bad input must throw an Error instead. A failure throws std::logic_error and
// does not abort, because the sink runs inside users' programs.
inline void invariant(bool holds, const std::source_location& where = std::source_location::current()) {
  if (!holds) invariant_broken(where);
}

}  // namespace prorata
