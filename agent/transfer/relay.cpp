#include "agent/transfer/relay.hpp"

#include "agent/timing.hpp"

namespace prorata {
Relay::Relay(const Open& open, Chunking chunking) : asks_(chunking) {
  if (!open.upstream) return;
  const Ask form{
      .job = open.receipt.job, .stock = Stock::x, .part = {}, .piece_bytes = chunking.piece_bytes, .pieces = {}};
  puller_.emplace(open.upstream->name, form, chunking);
  patience_ = from_seconds(open.upstream->patience);
}

bool Relay::receive(const std::string& from, const Give& give, Instant now) {
  if (!puller_ || from != puller_->peer()) return false;
  puller_->note(give, now);
  if (!give.lacks) present_at_ = now;
  if (give.lacks || give.pieces.empty()) return false;
  if (++pieces_ % 2 == 0) deadline_ = now + patience_;
  return true;
}

void Relay::fetch(bool is_wanted, const Reassembly& reassembly, Instant now, Outbox& outbox) {
  if (!puller_ || (!is_wanted && deadline_ == never)) return;
  if (deadline_ == never) {
    deadline_ = now + patience_;
    present_at_ = now;
  }
  if (now < deadline_ && now - present_at_ < timing::relay_absence_max) {
    puller_->ask(std::span(&attachment, 1), reassembly, now, outbox);
    return;
  }
  outbox.note(Level::info, puller_->peer() + " lags as a relay, so the rest of X comes from the sink");
  puller_.reset();
}

void Relay::serve(const Bytes& object, bool is_whole, const Reassembly& reassembly, Outbox& outbox) {
  if (is_whole) puller_.reset();
  asks_.serve([&](Piece piece) { return is_whole || reassembly.has(piece) ? object : Bytes(); }, outbox);
}

}  // namespace prorata
