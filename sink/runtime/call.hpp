#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "sink/runtime/session.hpp"

namespace prorata {

struct CallDescription {
  std::string title;
  bool is_product = false;
  double work = 0;  // as in a CallTag
};

// While it lives, the session's jobs belong to one call, which monitors show as a whole. Its destructor tells an agent
// how the call went. Nothing is decided by it.
class Call {
 public:
  Call(Session& session, CallDescription description);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  [[nodiscard]] CallTag tag() const;

  void note_heard(NodeId node) { heard_[node] = ++messages_; }  // about one of its jobs
  void note_lost(NodeId node) { lost_.insert(node); }
  void note_rebuilt(const std::string& holder, std::size_t blocks) { rebuilt_[holder] += blocks; }
  void note_success() { has_succeeded_ = true; }

 private:
  [[nodiscard]] std::shared_ptr<const telemetry::CallSummary> summary() const;

  Session& session_;
  CallDescription description_;
  Stamp id_;
  Instant started_;
  ByNode<std::uint64_t> heard_;  // the number of each node's latest message; 0 for none
  std::uint64_t messages_ = 0;
  std::set<NodeId> lost_;
  std::map<std::string, std::size_t> rebuilt_;
  bool has_succeeded_ = false;
};

template <typename Result>
Task<Result> as_call(Session& session, CallDescription description, Task<Result> task) {
  Call call(session, std::move(description));
  Result result = co_await task;
  call.note_success();
  co_return result;
}

}  // namespace prorata
