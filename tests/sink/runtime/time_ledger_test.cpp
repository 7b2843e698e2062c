#include "sink/runtime/time_ledger.hpp"

#include <doctest/doctest.h>

#include "sink/runtime/bottleneck.hpp"

namespace prorata {
namespace {

Instant& test_time() {
  static Instant time;
  return time;
}

}  // namespace

TEST_CASE("every moment counts for one stage, and the wait for agents is divided as they spent it") {
  TimeLedger ledger;
  ledger.start([] { return test_time(); });
  test_time() += 1s;
  {
    const TimeLedger::Scope agreeing(ledger, TimedStage::agreeing);
    test_time() += 2s;
    const TimeLedger::Scope scanning(ledger, TimedStage::preparing);
    test_time() += 3s;
  }
  {
    const TimeLedger::Scope job(ledger, TimedStage::awaiting_agents);
    const TimeLedger::Scope another_job(ledger, TimedStage::awaiting_agents);
    test_time() += 20s;
    ledger.add(
        {.seconds = 10, .times = {.computing = 5, .awaiting_operands = 1}, .inline_bytes = 100, .result_bytes = 300});
  }
  test_time() += 7s;
  const Timing timing = ledger.timing();
  CHECK(timing.agreeing == 2);
  CHECK(timing.sending == doctest::Approx(1 + 3 + 4));
  CHECK(timing.computing == doctest::Approx(10));
  CHECK(timing.receiving == doctest::Approx(6));
  CHECK(timing.checking == 7);
}

TEST_CASE("the client is named as the bottleneck only if its own link or CPU was saturated") {
  const ClientLoad sending{.seconds = 1,
                           .timing = {.sending = 0.8, .computing = 0.2},
                           .thread_seconds = 0.1,
                           .bytes = 110'000'000,
                           .link = 120e6};
  CHECK(
      name_bottleneck(sending).starts_with("The client's link was the bottleneck: it carried 104.9 MiB at 880 Mbit/s"));
  const auto changed = [&](const std::function<void(ClientLoad&)>& change) {
    ClientLoad load = sending;
    change(load);
    return name_bottleneck(load);
  };
  CHECK(changed([](ClientLoad& load) { load.timing = {.sending = 0.2, .computing = 0.8}; }).empty());
  CHECK(changed([](ClientLoad& load) { load.bytes /= 10; }).empty());  // one agent's link is slow
  CHECK(
      changed([](ClientLoad& load) { load.bytes *= 8; }).empty());  // all agents' links are narrower than the client's
  CHECK(
      changed([](ClientLoad& load) { load = {.seconds = 1, .thread_seconds = 0.9}; }).starts_with("The client's CPU"));
  CHECK(changed([](ClientLoad& load) {
          load = {.seconds = 1, .process_seconds = 3.6, .cores = 4};
        }).starts_with("The client's CPU"));
  CHECK(changed([](ClientLoad& load) { load = {.seconds = 1e-3, .thread_seconds = 1e-3}; }).empty());
}

}  // namespace prorata
