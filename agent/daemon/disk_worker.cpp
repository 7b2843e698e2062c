#include "agent/daemon/disk_worker.hpp"

#include <utility>

namespace prorata {

DiskWorker::DiskWorker(const StateDirectory& directory, std::function<void()> on_finish)
    : directory_(directory), on_finish_(std::move(on_finish)) {
  for (std::deque<DiskOrder>& queue : queues_)
    threads_.emplace_back([this, &queue](const std::stop_token& stop) { work(queue, stop); });
}

void DiskWorker::start(DiskOrder order) {
  {
    const std::scoped_lock lock(mutex_);
    queues_.at(order.is_bulk ? 1 : 0).push_back(std::move(order));
  }
  has_orders_.notify_all();
}

std::vector<DiskWorker::Finished> DiskWorker::take_finished() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(finished_, {});
}

void DiskWorker::work(std::deque<DiskOrder>& queue, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_orders_.wait(lock, stop, [&] { return !queue.empty(); }) && !stop.stop_requested()) {
    Finished finished{.order = std::move(queue.front()), .failure = {}};
    queue.pop_front();
    lock.unlock();
    try {
      directory_.carry_out(finished.order, stop);
    } catch (const std::exception& error) {
      finished.failure = error.what();
    }
    lock.lock();
    finished_.push_back(std::move(finished));
    on_finish_();
  }
}

}  // namespace prorata
