#include "tools/monitor/picture.hpp"

#include <fmt/format.h>

#include <array>

namespace prorata::monitor {

const char* name_of(State state) {
  return std::array{"settled", "agreeing", "silent", "down"}.at(static_cast<std::size_t>(state));
}

const char* remark_on(Storing storing) {
  return std::array{"", ", stores nothing", ", draining", ", drained"}.at(static_cast<std::size_t>(storing));
}

const char* name_of(JobState state) {
  return std::array{"running", "done", "ended"}.at(static_cast<std::size_t>(state));
}

std::string EventPicture::sentence() const {
  if (witnesses.empty()) return text;
  if (witnesses.size() == 1) return fmt::format("{}: {}", witnesses.front(), text);
  return fmt::format("{} agents: {}", witnesses.size(), text);
}

}  // namespace prorata::monitor
