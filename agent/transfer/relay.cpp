#include "agent/transfer/relay.hpp"

namespace prorata {

Relay::Relay(Stamp job, std::optional<Upstream> upstream, Download& download, Bytes x)
    : download_(download),
      x_(std::move(x)),
      pulls_(download.reassembly().chunking()),
      upstream_(upstream.value_or(Upstream{})) {
  const std::size_t piece_bytes = download.reassembly().chunking().piece_bytes;
  if (upstream) puller_.emplace(node_called(upstream->name), Pull{job, Content::x, job, piece_bytes});
}

void Relay::receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) {
  if (!puller_ || !puller_->expects(from, answer)) return;
  puller_->note(answer, now);
  if (answer.state != Pieces::State::delivered) return;
  present_at_ = now;
  if (!answer.pieces.empty() && ++pieces_ % 2 == 0) deadline_ = now + from_seconds(upstream_.patience);
  download_.accept(answer.pieces, payload);
}

void Relay::step(bool is_wanted, Instant now, Outbox& outbox) {
  if (download_.has(0)) puller_.reset();
  const Reassembly& arrived = download_.reassembly();
  const auto bytes_of = [&](Piece piece) {
    return download_.has(0) || arrived.has(piece) ? arrived.read(x_, arrived.chunking().range(piece)) : Bytes();
  };
  pulls_.serve(bytes_of, outbox);
  if (!puller_ || (!is_wanted && deadline_ == never)) return;
  if (deadline_ == never) {
    deadline_ = now + from_seconds(upstream_.patience);
    present_at_ = now;
  }
  // upstream_.patience may be long on slow links, so an upstream that is silent or lacks the job has a shorter limit.
  if (now < deadline_ && now - present_at_ < timing::relay_absence_max) {
    puller_->pull(single_object, download_.reassembly(), now, outbox);
    return;
  }
  outbox.note(Level::info, upstream_.name + " lags as a relay, so the rest of X comes from the sink");
  puller_.reset();
}

}  // namespace prorata
