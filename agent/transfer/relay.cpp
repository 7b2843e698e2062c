#include "agent/transfer/relay.hpp"

namespace prorata {
namespace {

// The sink's patience goes by the links' speeds, and may be long. It is not for an agent that lacks the job or is
// silent.
constexpr Duration absence_max = 2s;

}  // namespace

Relay::Relay(const Open& open, Cut cut) : asks_(cut) {
  if (!open.upstream) return;
  const Ask form{.job = open.receipt.job, .stock = Stock::x, .part = {}, .piece_bytes = cut.piece_bytes, .pieces = {}};
  tap_.emplace(open.upstream->name, form, cut);
  patience_ = from_seconds(open.upstream->patience);
}

bool Relay::receive(const std::string& from, const Give& give, Instant now) {
  if (!tap_ || from != tap_->peer()) return false;
  tap_->note(give, now);
  if (!give.lacks) present_at_ = now;
  if (give.lacks || give.pieces.empty()) return false;
  if (++pieces_ % 2 == 0) deadline_ = now + patience_;
  return true;
}

void Relay::fetch(bool is_wanted, const Assembly& assembly, Instant now, Outbox& outbox) {
  if (!tap_ || (!is_wanted && deadline_ == never)) return;
  if (deadline_ == never) {
    deadline_ = now + patience_;
    present_at_ = now;
  }
  if (now < deadline_ && now - present_at_ < absence_max) {
    tap_->ask(std::span(&attachment, 1), assembly, now, outbox);
    return;
  }
  outbox.note(Level::info, tap_->peer() + " lags as a relay, so the rest of X comes from the sink");
  tap_.reset();
}

void Relay::serve(const Bytes& object, bool is_whole, const Assembly& assembly, Outbox& outbox) {
  if (is_whole) tap_.reset();
  asks_.serve([&](Piece piece) { return is_whole || assembly.has(piece) ? object : Bytes(); }, outbox);
}

}  // namespace prorata
