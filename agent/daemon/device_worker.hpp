#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/time.hpp"
#include "compute/accelerator/accelerator.hpp"

namespace prorata {

// A device that has failed or hangs cannot be trusted again, and a thread cannot be taken out of its driver. So either
// ends the process at once, with status 1. To the cluster that is a lost agent, and systemd starts it anew.
[[noreturn]] void exit_for_device(const std::string& device, const std::string& why);

// The two threads that talk to an accelerator, so that the event loop never waits for its driver. One computes a batch
// at a time, and the other copies blocks meanwhile.
class DeviceWorker {
 public:
  struct Finished {
    Batch batch;
    std::optional<std::string> failure{};  // if the device had no memory for it
  };

  DeviceWorker(Accelerator& accelerator, std::function<void()> on_finish);
  DeviceWorker(const DeviceWorker&) = delete;
  DeviceWorker& operator=(const DeviceWorker&) = delete;
  ~DeviceWorker();

  [[nodiscard]] const Accelerator& accelerator() const { return accelerator_; }

  void start(Batch batch, double expected_seconds, Instant now);
  void preload(std::vector<Batch> blocks);

  // Returns the batch once it is done, and only once. Call it several times a second, since it also looks for a hang.
  std::optional<Finished> take_finished(Instant now);

 private:
  void compute(const std::stop_token& stop);
  void copy(const std::stop_token& stop);
  // Returns the message of a DeviceMemoryError.
  std::optional<std::string> use_device(std::unique_lock<std::mutex>& lock, const std::function<void()>& action);

  Accelerator& accelerator_;
  std::function<void()> on_finish_;

  // These are the event loop's.
  AwakeClock clock_;
  std::optional<Instant> progress_at_;  // while a batch runs
  Duration patience_{};
  std::size_t bytes_copied_ = 0;

  std::mutex mutex_;
  std::condition_variable_any has_changed_;
  std::optional<Batch> waiting_;
  bool is_loading_ = false;  // the running batch's blocks
  std::optional<Finished> finished_;
  std::deque<Batch> preloads_;  // of blocks within the agent's memory budget
  int threads_in_driver_ = 0;
  std::jthread computer_;
  std::jthread copier_;
};

}  // namespace prorata
