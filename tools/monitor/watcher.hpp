#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "config/cluster.hpp"
#include "tools/monitor/observer.hpp"

namespace prorata {
class Driver;
}  // namespace prorata

namespace prorata::monitor {

// Takes a Snapshot of a cluster every `look_period`, on a thread of its own. It follows changes to the cluster file.
class Watcher {
 public:
  static constexpr Duration look_period = 500ms;

  // Throws if the Driver cannot be set up, as for a missing key.
  explicit Watcher(ClusterConfig cluster);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

  // The latest Picture. Both functions rethrow any exception that has ended the thread.
  [[nodiscard]] std::shared_ptr<const Picture> picture() const;
  [[nodiscard]] std::shared_ptr<const Picture> first_picture() const;  // waits for the first Snapshot

  // Has the agents run the standing agreement once more. It is the one thing that a monitor can make them do.
  void agree_again();

 private:
  void watch(const std::stop_token& stop);
  void follow_files();

  ClusterConfig cluster_;
  std::unique_ptr<Driver> driver_;
  std::filesystem::file_time_type files_changed_at_;
  Observer observer_;

  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  std::shared_ptr<const Picture> picture_ = std::make_shared<Picture>();
  std::exception_ptr failure_;
  bool wants_agreement_ = false;
  std::jthread thread_;  // last, so that it stops first
};

}  // namespace prorata::monitor
