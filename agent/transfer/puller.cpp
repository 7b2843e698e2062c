#include "agent/transfer/puller.hpp"

#include "agent/timing.hpp"

namespace prorata {

void Puller::ask(std::span<const BlockId> wanted, const Reassembly& reassembly, Instant now, Outbox& outbox) {
  if (now < may_ask_at_) return;
  if (requests_.empty()) heard_at_ = now;
  may_ask_at_ = {};
  Ask question = form_;
  question.pieces = requests_.add(wanted, reassembly, outbox.last_sequence + 1);
  if (question.pieces.empty() && now < wake_at()) return;
  question.sequence = ++outbox.last_sequence;
  ask_again_at_ = now + timing::pull_period;
  outbox.send_to_member(peer_, std::move(question));
}

void Puller::note(const Give& give, Instant now) {
  heard_at_ = now;
  requests_.settle(give.pieces, give.sequence);
  if (give.lacks) may_ask_at_ = ask_again_at_ = now + timing::pull_pause_if_lacking;
}

}  // namespace prorata
