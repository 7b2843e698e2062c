#pragma once

#include "agent/transfer/download.hpp"
#include "agent/transfer/pull_server.hpp"

namespace prorata {

// An agent's place in the chain along which X is passed on, piece by piece as it arrives.
class Relay {
 public:
  // `x` is filled through `download`.
  Relay(Stamp job, std::optional<Upstream> upstream, Download& download, Bytes x);

  void receive(const Recipient& from, const Pull& pull) { pulls_.add(from, pull); }
  void receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now);

  // Serves the agents downstream, and pulls from the one upstream. If that lags, the rest of X comes from the sink.
  void step(bool is_wanted, Instant now, Outbox& outbox);

  [[nodiscard]] bool has_upstream() const { return puller_.has_value(); }
  [[nodiscard]] bool is_awaited() const { return pulls_.wants(0); }
  [[nodiscard]] Instant wake_at() const { return puller_ ? std::min(puller_->wake_at(), deadline_) : never; }

 private:
  Download& download_;
  Bytes x_;
  PendingPulls pulls_;
  Upstream upstream_;
  std::optional<Puller> puller_;
  Instant deadline_ = never;  // for the next two pieces
  Instant present_at_;        // when the upstream agent last showed that it has the job
  std::size_t pieces_ = 0;
};

}  // namespace prorata
