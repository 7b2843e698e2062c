#pragma once

#include <utility>

#include "sink/runtime/session.hpp"

namespace prorata {

// Runs a task concurrently with its creator, from construction until the task is done or this object is destroyed.
template <typename T>
class Spawned {
 public:
  Spawned(Session& session, Task<T> task) : session_(session), task_(std::move(task)), waker_(wake_at_end(session)) {
    task_.await_suspend(waker_.handle()).resume();
  }

  [[nodiscard]] bool is_done() const { return task_.is_done(); }
  T result() { return task_.result(); }  // once it is done: its value, or what it threw

  Task<T> join() {
    while (!is_done()) co_await session_.wait_until(never);
    co_return result();
  }

 private:
  // A task that waits for this one may have had its turn in this step already, so all tasks are woken again.
  static Task<void> wake_at_end(Session& session) {
    session.hurry();
    co_return;
  }

  Session& session_;
  Task<T> task_;
  Task<void> waker_;
};

}  // namespace prorata
