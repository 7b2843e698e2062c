#include "base/invariant.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace prorata {

void invariant_broken(const std::source_location& where) {
  throw std::logic_error(fmt::format("internal error at {}:{}; please report it", where.file_name(), where.line()));
}

}  // namespace prorata
