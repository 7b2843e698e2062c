#pragma once

#include <sys/types.h>

#include <memory>

#include "config/cluster.hpp"
#include "sink/client/call_queue.hpp"
#include "sink/client/local_cluster.hpp"
#include "sink/runtime/session.hpp"
#include "wire/net/network.hpp"

namespace prorata {

// Runs a session's operations on real sockets, on the calling thread. No operation runs between calls.
class Driver {
 public:
  // Throws ClusterError if the cluster has keys and this client has none.
  explicit Driver(const ClusterConfig& config, std::unique_ptr<LocalCluster> local = nullptr);

  // `start` makes the operation's task from the session.
  template <typename Start>
  auto run(Start start) {
    require_own_process();
    const CallQueue::Turn turn(calls_);
    try {
      auto task = start(session_);
      drive(task.handle());
      return task.result();
    } catch (...) {
      cancel();
      throw;
    }
  }

  [[nodiscard]] bool is_in_own_process() const;

  void observe(CallQueue::Observer observer);

 private:
  void require_own_process() const;
  void drive(std::coroutine_handle<> operation);
  void cancel();
  void send(const std::vector<NodeMessage>& messages);
  void take_events(Instant deadline);
  void deliver(NodeId node, Frames& frames);

  std::unique_ptr<LocalCluster> local_;
  pid_t process_;
  std::string cluster_name_;
  std::map<Contact, NodeId> node_at_;
  CallQueue calls_;
  Network network_;
  Session session_;
};

}  // namespace prorata
