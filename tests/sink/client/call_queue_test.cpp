#include "sink/client/call_queue.hpp"

#include <atomic>
#include <future>
#include <memory>
#include <vector>

#include "prorata/error.hpp"
#include "tests/support/checks.hpp"

namespace prorata {

TEST_CASE("a call from inside a call is refused, and the outer one keeps its turn") {
  CallQueue queue;
  const CallQueue::Turn outer(queue);
  queue.set_observer([&](const Activity&) { const CallQueue::Turn inner(queue); });
  for (int attempt = 0; attempt < 2; ++attempt)
    test::check_mentions(test::message_of<Error>([&] { queue.notify_observer({}); }), {"already inside a call"});
}

TEST_CASE("the observer can end a wait for the turn") {
  CallQueue queue;
  const CallQueue::Turn first(queue);
  queue.set_observer([](const Activity& activity) { throw Error(std::string(activity.phase)); });
  auto second = std::async(std::launch::async, [&] { const CallQueue::Turn turn(queue); });
  test::check_mentions(test::message_of<Error>([&] { second.get(); }), {"waiting for another call"});
}

TEST_CASE("a thread that calls again at once comes after one that was waiting") {
  CallQueue queue;
  std::atomic<bool> is_waiting = false;
  queue.set_observer([&](const Activity&) { is_waiting = true; });
  std::vector<int> order;
  auto turn = std::make_unique<CallQueue::Turn>(queue);
  const std::jthread other([&] {
    const CallQueue::Turn its_turn(queue);
    order.push_back(1);
  });
  while (!is_waiting) std::this_thread::yield();
  turn.reset();
  turn = std::make_unique<CallQueue::Turn>(queue);
  order.push_back(2);
  CHECK(order == std::vector{1, 2});
  turn.reset();
}

TEST_CASE("an observer may replace itself") {
  CallQueue queue;
  std::vector<int> seen;
  queue.set_observer([&, own = std::vector{1}](const Activity&) {
    queue.set_observer([&](const Activity&) { seen.push_back(2); });
    seen.push_back(own.front());
  });
  queue.notify_observer({});
  queue.notify_observer({});
  CHECK(seen == std::vector{1, 2});
}

TEST_CASE("replacing the observer waits for the thread that is running it") {
  CallQueue queue;
  std::promise<void> entered;
  std::promise<void> may_return;
  queue.set_observer([&](const Activity&) {
    entered.set_value();
    may_return.get_future().wait();
  });
  const std::jthread caller([&] { queue.notify_observer({}); });
  entered.get_future().wait();
  const auto replaced = std::async(std::launch::async, [&] { queue.set_observer(nullptr); });
  CHECK(replaced.wait_for(50ms) == std::future_status::timeout);
  may_return.set_value();
  replaced.wait();
}

}  // namespace prorata
