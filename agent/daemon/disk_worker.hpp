#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "agent/daemon/state_directory.hpp"

namespace prorata {

// Carries out disk orders off the agent's loop, on one thread for blocks and one for all else.
class DiskWorker {
 public:
  struct Finished {
    DiskOrder order;
    std::optional<std::string> failure;
  };

  // `on_finish` is called on those threads.
  DiskWorker(const StateDirectory& directory, std::function<void()> on_finish);

  void start(DiskOrder order);
  std::vector<Finished> take_finished();

 private:
  void work(std::deque<DiskOrder>& queue, const std::stop_token& stop);

  const StateDirectory& directory_;
  std::function<void()> on_finish_;
  std::mutex mutex_;
  std::condition_variable_any has_orders_;
  std::array<std::deque<DiskOrder>, 2> queues_;
  std::vector<Finished> finished_;
  std::vector<std::jthread> threads_;  // declared last, so that the threads stop before other members are destroyed
};

}  // namespace prorata
