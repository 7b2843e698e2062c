#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "wire/messages.hpp"
#include "wire/net/keys.hpp"

// A *route* is the name under which a caller dials, and by which the listener addresses it. Whoever dials under a route
// takes it over, so a route is the lane's letter and then a random secret of the calling process.
namespace prorata {

class OwnRoutes {
 public:
  OwnRoutes();

  [[nodiscard]] std::string of(Lane lane) const;

 private:
  std::string secret_;
};

bool is_bulk_route(const std::string& route);

// The routes of the sinks that have called an agent.
class SinkRoutes {
 public:
  // Beyond that, the oldest is forgotten until its sink's next message. No client can push out another's.
  static constexpr std::size_t sinks_per_key_max = 8192;

  void note(std::uint64_t sink, const std::string& route, const Key& key);
  [[nodiscard]] std::optional<std::string> to(std::uint64_t sink, Lane lane) const;

 private:
  std::map<std::uint64_t, std::string> secrets_;
  std::map<Key, std::deque<std::uint64_t>> sinks_;
};

}  // namespace prorata
