#include "consensus/flap_damper.hpp"

#include <cmath>

#include "consensus/timing.hpp"

namespace prorata {
namespace {

constexpr double free_departures = 6;

}  // namespace

void FlapDamper::note_departure(const std::string& name, Instant now) {
  std::erase_if(records_, [&](const auto& entry) { return now - entry.second.at > 10 * timing::flap_half_life; });
  Record& record = records_.try_emplace(name, Record{.score = 0, .at = now}).first->second;
  const double kept = std::exp2(-to_seconds(now - record.at) / to_seconds(timing::flap_half_life));
  record = {.score = (record.score * kept) + 1, .at = now};
}

bool FlapDamper::holds_out(const std::string& name, Instant now) const {
  const auto found = records_.find(name);
  if (found == records_.end() || found->second.score <= free_departures) return false;
  const double hold_seconds = std::exp2(found->second.score - free_departures);
  return to_seconds(now - found->second.at) < std::min(hold_seconds, to_seconds(timing::flap_hold_max));
}

}  // namespace prorata
