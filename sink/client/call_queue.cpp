#include "sink/client/call_queue.hpp"

#include <algorithm>

#include "prorata/error.hpp"

namespace prorata {

CallQueue::Turn::Turn(CallQueue& queue) : queue_(queue), is_borrowed_(queue.borrow_or_join()) {
  try {
    for (std::optional<bool> outcome; !is_borrowed_ && !outcome; is_borrowed_ = outcome.value_or(false)) {
      outcome = queue_.await_turn(observer_period);
      if (!outcome) queue_.notify_observer({.phase = "waiting for another call"});
    }
  } catch (...) {
    queue_.leave(false);
    throw;
  }
}

void CallQueue::lend(bool is_lent) {
  const std::scoped_lock lock(mutex_);
  is_lent_ = is_lent;
  changed_.notify_all();
}

bool CallQueue::borrow_or_join() {
  const std::scoped_lock lock(mutex_);
  if (is_lent_) {
    ++borrowers_;
    return true;
  }
  if (std::ranges::count(callers_, std::this_thread::get_id()) > 0) {
    throw Error(
        "this thread is already inside a call on this connection, so a signal handler, observer or callback cannot "
        "use it; make the call after that one has returned, or on a second connection");
  }
  callers_.push_back(std::this_thread::get_id());
  return false;
}

std::optional<bool> CallQueue::await_turn(Duration limit) {
  std::unique_lock lock(mutex_);
  const std::thread::id self = std::this_thread::get_id();
  if (!changed_.wait_for(lock, limit, [&] { return is_lent_ || (callers_.front() == self && borrowers_ == 0); }))
    return std::nullopt;
  if (is_lent_) {
    std::erase(callers_, self);
    ++borrowers_;
  }
  return is_lent_;
}

void CallQueue::leave(bool was_borrowed) {
  const std::scoped_lock lock(mutex_);
  if (was_borrowed) --borrowers_;
  if (!was_borrowed) std::erase(callers_, std::this_thread::get_id());
  changed_.notify_all();
}

CallQueue::Observer CallQueue::set_observer(Observer observer) {
  // Declared before the lock, so that the previous observer is destroyed outside it.
  std::shared_ptr<const Observer> other = observer ? std::make_shared<const Observer>(std::move(observer)) : nullptr;
  std::unique_lock lock(mutex_);
  observer_.swap(other);
  changed_.wait(lock, [&] {
    return running_observer_ == nullptr || running_observer_ == observer_.get() ||
           observing_thread_ == std::this_thread::get_id();
  });
  lock.unlock();
  return other ? *other : nullptr;
}

void CallQueue::notify_observer(const Activity& activity) {
  std::shared_ptr<const Observer> observer;  // keeps the observer alive even if it replaces itself
  {
    // The wait is short because the other thread's observer may itself be waiting for this thread's call to end.
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, 1ms, [&] { return running_observer_ == nullptr; }) || !observer_) return;
    observer = observer_;
    running_observer_ = observer.get();
    observing_thread_ = std::this_thread::get_id();
  }
  const auto finish = [&] {
    const std::scoped_lock lock(mutex_);
    running_observer_ = nullptr;
    observing_thread_ = {};
    changed_.notify_all();
  };
  try {
    (*observer)(activity);
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

}  // namespace prorata
