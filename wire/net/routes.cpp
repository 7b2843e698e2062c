#include "wire/net/routes.hpp"

#include <fmt/format.h>

#include "wire/net/identity.hpp"

namespace prorata {
namespace {

char letter_of(Lane lane) { return lane == Lane::bulk ? 'b' : 'c'; }

}  // namespace

OwnRoutes::OwnRoutes() : secret_(fmt::format("{:x}", fresh_identity())) {}

std::string OwnRoutes::of(Lane lane) const { return letter_of(lane) + secret_; }

bool is_bulk_route(const std::string& route) { return route.starts_with(letter_of(Lane::bulk)); }

void SinkRoutes::note(std::uint64_t sink, const std::string& route, const Key& key) {
  if (route.empty() || !secrets_.insert_or_assign(sink, route.substr(1)).second) return;
  std::deque<std::uint64_t>& known = sinks_[key];
  known.push_back(sink);
  if (known.size() <= sinks_per_key_max) return;
  secrets_.erase(known.front());
  known.pop_front();
}

std::optional<std::string> SinkRoutes::to(std::uint64_t sink, Lane lane) const {
  const auto found = secrets_.find(sink);
  return found == secrets_.end() ? std::nullopt : std::optional(letter_of(lane) + found->second);
}

}  // namespace prorata
