#include "sink/runtime/bottleneck.hpp"

#include <fmt/format.h>

#include "base/numbers.hpp"
#include "base/text.hpp"

namespace prorata {

std::string name_bottleneck(const ClientLoad& load) {
  constexpr double seconds_min = 0.02;  // a shorter call is all latency
  constexpr double saturated = 0.6;
  if (load.seconds < seconds_min || load.timing.computing > load.seconds / 2) return "";

  const double speed = real(load.bytes) / (load.seconds - load.timing.agreeing);
  // Far more than one agent's link can carry means that the client's is the wider one.
  if (load.link > 0 && speed >= saturated * load.link && speed <= load.link / saturated) {
    return fmt::format(
        "The client's link was the bottleneck: it carried {} at {:.0f} Mbit/s, so more agents would not help.",
        format_bytes(load.bytes), speed * 8e-6);
  }
  const double busy = std::max(load.thread_seconds, load.process_seconds / load.cores) / load.seconds;
  if (busy < saturated) return "";
  return fmt::format(
      "The client's CPU was the bottleneck: it was busy for {:.0f}% of the time, so more agents would not help.",
      100 * std::min(busy, 1.0));
}

}  // namespace prorata
