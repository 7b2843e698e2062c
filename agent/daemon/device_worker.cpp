#include "agent/daemon/device_worker.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "agent/timing.hpp"
#include "base/invariant.hpp"

namespace prorata {

void exit_for_device(const std::string& device, const std::string& why) {
  spdlog::error("stopping, because {} has failed: {}; see the system's log for its driver's report", device, why);
  std::_Exit(EXIT_FAILURE);
}

DeviceWorker::DeviceWorker(Accelerator& accelerator, std::function<void()> on_finish)
    : accelerator_(accelerator),
      on_finish_(std::move(on_finish)),
      computer_([this](const std::stop_token& stop) { compute(stop); }),
      copier_([this](const std::stop_token& stop) { copy(stop); }) {}

DeviceWorker::~DeviceWorker() {
  computer_.request_stop();
  copier_.request_stop();
  std::unique_lock lock(mutex_);
  if (!has_changed_.wait_for(lock, timing::device_stop_max, [&] { return threads_in_driver_ == 0; }))
    exit_for_device(accelerator_.info().id, "it does not answer");
}

void DeviceWorker::start(Batch batch, double expected_seconds, Instant now) {
  constexpr double slowdown_max = 20;  // as when it is shared with other programs
  invariant(!progress_at_);
  progress_at_ = clock_.read(now);
  patience_ = timing::device_silence_max + from_seconds(slowdown_max * expected_seconds);
  {
    const std::scoped_lock lock(mutex_);
    waiting_ = std::move(batch);
  }
  has_changed_.notify_all();
}

void DeviceWorker::preload(std::vector<Batch> blocks) {
  if (blocks.empty()) return;
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::move(blocks, std::back_inserter(preloads_));
  }
  has_changed_.notify_all();
}

std::optional<DeviceWorker::Finished> DeviceWorker::take_finished(Instant now) {
  if (!progress_at_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (finished_) {
    progress_at_.reset();
    return std::exchange(finished_, std::nullopt);
  }
  const Instant awake = clock_.read(now);
  // A batch may have to wait for many blocks to be copied. Once it has them, further copies say nothing about it.
  const std::size_t copied = accelerator_.blocks().bytes_copied();
  if (std::exchange(bytes_copied_, copied) != copied && is_loading_) progress_at_ = awake;
  if (awake - *progress_at_ > patience_)
    exit_for_device(accelerator_.info().id,
                    fmt::format("it has not finished a product in {:.0f} s", to_seconds(patience_)));
  return std::nullopt;
}

void DeviceWorker::compute(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (true) {
    has_changed_.wait_for(lock, stop, timing::device_tidy_period, [&] { return waiting_.has_value(); });
    if (stop.stop_requested()) return;
    std::optional<Batch> batch = std::exchange(waiting_, std::nullopt);
    if (!batch) {
      use_device(lock, [&] { accelerator_.release_unused(); });
      continue;
    }
    is_loading_ = true;
    use_device(lock, [&] { accelerator_.preload(*batch, stop); });
    is_loading_ = false;
    if (stop.stop_requested()) return;
    std::optional<std::string> failure = use_device(lock, [&] { accelerator_.multiply(*batch); });
    finished_ = {std::move(*batch), std::move(failure)};
    lock.unlock();
    on_finish_();
    lock.lock();
  }
}

// Blocks for which there is no memory now are tried again by the batch that needs them.
void DeviceWorker::copy(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_changed_.wait(lock, stop, [&] { return !preloads_.empty(); }) && !stop.stop_requested()) {
    const Batch blocks = std::move(preloads_.front());
    preloads_.pop_front();
    use_device(lock, [&] { accelerator_.preload(blocks, stop); });
  }
}

std::optional<std::string> DeviceWorker::use_device(std::unique_lock<std::mutex>& lock,
                                                    const std::function<void()>& action) {
  std::optional<std::string> failure;
  ++threads_in_driver_;
  lock.unlock();
  try {
    action();
  } catch (const DeviceMemoryError& error) {
    failure = error.what();
  } catch (const std::exception& error) {
    exit_for_device(accelerator_.info().id, error.what());
  }
  lock.lock();
  --threads_in_driver_;
  has_changed_.notify_all();
  return failure;
}

}  // namespace prorata
