#include "agent/daemon/workers.hpp"

#include <ctime>
#include <utility>

#include "agent/daemon/priority.hpp"
#include "base/invariant.hpp"
#include "base/system/threads.hpp"
#include "base/time.hpp"

namespace prorata {
namespace {

void rest_until(Instant deadline, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, deadline, [] { return false; });
}

}  // namespace

Workers::Workers(std::size_t threads, double cpu_limit, int nice, std::function<void()> on_finish)
    : cpu_limit_(cpu_limit), on_finish_(std::move(on_finish)) {
  for (std::size_t i = 0; i < threads; ++i) {
    threads_.emplace_back([this, nice](const std::stop_token& stop) {
      lower_thread_priority(nice);
      work(stop);
    });
  }
}

void Workers::start(Batch batch) {
  {
    const std::scoped_lock lock(mutex_);
    invariant(!batch_);
    untaken_ = split_batch(batch, threads_.size());
    unfinished_ = untaken_.size();
    batch_ = std::move(batch);
  }
  has_pieces_.notify_all();
}

std::optional<Batch> Workers::take_finished() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return unfinished_ == 0 ? std::exchange(batch_, std::nullopt) : std::nullopt;
}

void Workers::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_pieces_.wait(lock, stop, [&] { return !untaken_.empty(); }) && batch_) {
    const Batch& batch = *batch_;
    const Rectangle piece = untaken_.back();
    untaken_.pop_back();
    lock.unlock();

    const Instant started = std::chrono::steady_clock::now();
    const Duration cpu_before = cpu_limit_ < 1 ? thread_cpu_time() : Duration{};
    std::exception_ptr failure;
    try {
      multiply(batch, piece);
    } catch (...) {
      failure = std::current_exception();
    }
    if (cpu_limit_ < 1)
      rest_until(started + from_seconds(to_seconds(thread_cpu_time() - cpu_before) / cpu_limit_), stop);

    lock.lock();
    if (failure) failure_ = failure;
    if (--unfinished_ > 0) continue;
    lock.unlock();
    on_finish_();
    lock.lock();
  }
}

}  // namespace prorata
