#pragma once

#include <utility>

#include "sink/runtime/session.hpp"

namespace prorata {

// A task that runs beside the one that made it, from now until it is done or destroyed.
template <typename T>
class Spawned {
 public:
  Spawned(Session& session, Task<T> task) : session_(session), task_(announced(session, std::move(task))) {
    task_.handle().resume();
  }

  [[nodiscard]] bool is_done() const { return task_.is_done(); }
  T result() { return task_.result(); }  // once it is done: its value, or what it threw

  Task<T> join() {
    while (!is_done()) co_await session_.wait_until(never);
    co_return result();
  }

 private:
  // Whoever waits for it may have had their turn in this step already.
  static Task<T> announced(Session& session, Task<T> task) {
    try {
      T value = co_await task;
      session.hurry();
      co_return value;
    } catch (...) {
      session.hurry();
      throw;
    }
  }

  Session& session_;
  Task<T> task_;
};

}  // namespace prorata
