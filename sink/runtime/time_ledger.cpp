#include "sink/runtime/time_ledger.hpp"

#include <algorithm>
#include <utility>

namespace prorata {
namespace {

constexpr std::size_t index_of(TimedStage stage) { return static_cast<std::size_t>(stage); }

}  // namespace

void TimeLedger::start(Clock clock) {
  *this = {};
  clock_ = clock;
  counted_until_ = clock();
}

void TimeLedger::add(const Service& service) {
  if (service.result_bytes == 0) return;
  const double weight = real(service.result_bytes);
  const double in_flight = std::max(0.0, service.seconds - service.times.computing - service.times.awaiting_operands);
  const double outwards = in_flight * real(service.inline_bytes) / real(service.inline_bytes + service.result_bytes);
  of_holders_.sending += weight * (service.times.awaiting_operands + outwards);
  of_holders_.computing += weight * service.times.computing;
  of_holders_.receiving += weight * (in_flight - outwards);
}

Timing TimeLedger::timing() {
  catch_up();
  const auto seconds = [&](TimedStage stage) { return seconds_.at(index_of(stage)); };
  const double all = of_holders_.sending + of_holders_.computing + of_holders_.receiving;
  const auto part = [&](double of_all) { return all > 0 ? seconds(TimedStage::awaiting_agents) * of_all / all : 0; };
  return {.agreeing = seconds(TimedStage::agreeing),
          .sending = seconds(TimedStage::preparing) + part(of_holders_.sending),
          .computing = all > 0 ? part(of_holders_.computing) : seconds(TimedStage::awaiting_agents),
          .receiving = seconds(TimedStage::reading) + part(of_holders_.receiving),
          .checking = seconds(TimedStage::checking)};
}

void TimeLedger::count(TimedStage stage, int change) {
  catch_up();
  open_.at(index_of(stage)) += change;
}

// Outside any stage, the sink prepares operands until the agents have been at work, and then puts the result together.
void TimeLedger::catch_up() {
  if (clock_ == nullptr) return;
  const bool has_results =
      seconds_.at(index_of(TimedStage::awaiting_agents)) + seconds_.at(index_of(TimedStage::reading)) > 0;
  std::size_t current = index_of(has_results ? TimedStage::checking : TimedStage::preparing);
  for (std::size_t stage = 0; stage < stages; ++stage) {
    if (open_.at(stage) > 0) current = stage;
  }
  const Instant now = clock_();
  seconds_.at(current) += to_seconds(now - std::exchange(counted_until_, now));
}

}  // namespace prorata
