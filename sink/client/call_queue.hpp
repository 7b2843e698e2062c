#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/time.hpp"
#include "prorata/reports.hpp"

namespace prorata {

// Makes the calls on one client take turns in the order of their arrival, and keeps the observer that watches them.
// No lock is held while a call or the observer runs, so either may use this object without a deadlock.
class CallQueue {
 public:
  using Observer = std::function<void(const Activity&)>;

  static constexpr Duration observer_period = 50ms;

  // The right to use the client, for as long as this object lives.
  class Turn {
   public:
    // Waits for the earlier calls, and meanwhile runs the observer, which ends the wait by throwing. Throws Error if
    // this thread is inside a call already, because that call cannot end before this one does.
    explicit Turn(CallQueue& queue);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { queue_.leave(is_borrowed_); }

    // Then another call still has the client, but has lent its turn, and this one must use a second client.
    [[nodiscard]] bool is_borrowed() const { return is_borrowed_; }

   private:
    CallQueue& queue_;
    bool is_borrowed_ = false;
  };

  // While the call that has the turn runs the user's code, that code may make calls, on any thread. The next turn
  // begins only when all those have ended.
  void lend(bool is_lent);

  // When this returns, no other thread is running the previous observer, so whatever it captured may be destroyed.
  // It returns a copy of that observer.
  Observer set_observer(Observer observer);

  // Runs the observer, unless another thread is still running it after 1 ms.
  void notify_observer(const Activity& activity);

 private:
  [[nodiscard]] bool borrow_or_join();
  [[nodiscard]] std::optional<bool> await_turn(Duration limit);  // whether it is borrowed
  void leave(bool was_borrowed);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::thread::id> callers_;  // the first has the turn
  bool is_lent_ = false;
  std::size_t borrowers_ = 0;
  std::shared_ptr<const Observer> observer_;
  std::thread::id observing_thread_;  // the default id, unless an observer is running
  const Observer* running_observer_ = nullptr;
};

}  // namespace prorata
