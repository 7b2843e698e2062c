#include "agent/transfer/puller.hpp"

namespace prorata {

void Puller::pull(std::span<const ObjectId> wanted, const Reassembly& reassembly, Instant now, Outbox& outbox) {
  if (now < paused_until_) return;
  if (window_.empty()) heard_at_ = now;
  paused_until_ = {};
  Pull next = form_;
  next.pieces = window_.add(wanted, reassembly, outbox.last_sequence + 1);
  if (next.pieces.empty() && now < wake_at()) return;
  next.sequence = ++outbox.last_sequence;
  // An agent is polled more often than a sink, because a job can bypass a silent agent but not its sink.
  pull_again_at_ = now + (std::holds_alternative<Contact>(peer_) ? timing::pull_period : timing::job_tick / 2);
  outbox.send(peer_, std::move(next));
}

bool Puller::expects(const Sender& from, const Pieces& answer) const {
  return answer.content == form_.content && (peer_ == Recipient(from.id) || peer_ == node_called(from.name));
}

void Puller::note(const Pieces& answer, Instant now) {
  heard_at_ = now;
  window_.settle(answer);
  if (answer.state != Pieces::State::delivered) paused_until_ = pull_again_at_ = now + timing::pull_pause_if_lacking;
}

}  // namespace prorata
