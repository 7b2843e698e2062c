#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "compute/blocks/batch.hpp"

namespace prorata {

// The compute threads. They share one batch at a time, each taking a piece of its result.
class Workers {
 public:
  // Each thread rests after its piece, to work only `cpu_limit` of the time. The last to finish calls `on_finish`.
  Workers(std::size_t threads, double cpu_limit, int nice, std::function<void()> on_finish);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() = default;

  void start(Batch batch);

  // Returns the batch once it is done, and only once. Rethrows what a thread threw.
  std::optional<Batch> take_finished();

 private:
  void work(const std::stop_token& stop);

  double cpu_limit_;
  std::function<void()> on_finish_;
  std::mutex mutex_;
  std::condition_variable_any has_pieces_;
  std::optional<Batch> batch_;
  std::vector<Rectangle> untaken_;
  std::size_t unfinished_ = 0;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;  // declared last, so that the threads stop before other members are destroyed
};

}  // namespace prorata
