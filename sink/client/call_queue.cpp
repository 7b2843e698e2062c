#include "sink/client/call_queue.hpp"

#include <algorithm>

#include "prorata/error.hpp"

namespace prorata {

CallQueue::Turn::Turn(CallQueue& queue) : queue_(queue) {
  queue_.join();
  try {
    while (!queue_.is_first_within(observer_period)) queue_.notify_observer({.phase = "waiting for another call"});
  } catch (...) {
    queue_.leave();
    throw;
  }
}

void CallQueue::join() {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(callers_, std::this_thread::get_id()) > 0) {
    throw Error(
        "this thread is already inside a call on this connection, so a signal handler, observer or callback cannot "
        "use it; make the call after that one has returned, or on a second connection");
  }
  callers_.push_back(std::this_thread::get_id());
}

bool CallQueue::is_first_within(Duration limit) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, limit, [&] { return callers_.front() == std::this_thread::get_id(); });
}

void CallQueue::leave() {
  const std::scoped_lock lock(mutex_);
  std::erase(callers_, std::this_thread::get_id());
  changed_.notify_all();
}

void CallQueue::set_observer(Observer observer) {
  // Declared before the lock, so that the previous observer is destroyed outside it.
  std::shared_ptr<const Observer> other = observer ? std::make_shared<const Observer>(std::move(observer)) : nullptr;
  std::unique_lock lock(mutex_);
  observer_.swap(other);
  changed_.wait(lock, [&] {
    return running_observer_ == nullptr || running_observer_ == observer_.get() ||
           observing_thread_ == std::this_thread::get_id();
  });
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
