#include "agent/transfer/panel_feed.hpp"

#include <algorithm>
#include <utility>

#include "agent/timing.hpp"
#include "base/limits.hpp"

namespace prorata {
namespace {

// Panels fetched beyond the current one. The other three held are the current, the previous, and one for a successor.
constexpr std::size_t ahead = SummaSpec::panels_held - 3;
constexpr std::size_t bypass_length = 4;  // in panels

}  // namespace

std::size_t PanelFeed::panel_bytes(const SummaSpec& spec, Precision precision) {
  return saturating_product(
      {spec.panel_blocks, spec.source.surviving.layout.block_rows, spec.source.depth, size_of(precision)});
}

PanelFeed::PanelFeed(Pull form, const SummaSpec& spec, const ShardShape& left, PartReader reader, Instant now)
    : reader_(std::move(reader)),
      form_(std::move(form)),
      precision_(left.precision),
      self_(left.holder),
      panel_blocks_(spec.panel_blocks),
      count_(divide_up(reader_.source().surviving.layout.data_count(), panel_blocks_)),
      chunking_{.piece_bytes = form_.piece_bytes, .object_bytes = panel_bytes(spec, precision_)},
      reassembly_(chunking_),
      pulls_(chunking_),
      started_(now) {
  for (const std::string& name : spec.ring) ring_.push_back({.name = name});
  ByHolder<std::size_t> blocks(ring_.size());
  for (const HolderId holder : left.layout.holder_of) ++blocks[holder];
  if (blocks[self_] == 0) current_ = count_;
  // Taking in all of B is burden enough for a machine that is much slower than the fastest.
  for (HolderId place = 0; place < ring_.size(); ++place) {
    ring_[place].is_relay = 3 * blocks[place] > 2 * std::ranges::max(blocks);
    if (ring_[place].is_relay) heads_.push_back(place);
  }
}

void PanelFeed::receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) {
  reader_.receive(from, answer, payload, now);
  const auto puller =
      std::ranges::find_if(pullers_, [&](const auto& placed) { return placed.second.expects(from, answer); });
  if (puller == pullers_.end()) return;
  const auto place = [&](ObjectId index) {
    const auto panel = panels_.find(index);
    return panel == panels_.end() || panel->second.is_whole || panel->second.is_read_here ? Bytes()
                                                                                          : panel->second.bytes;
  };
  if (answer.state == Pieces::State::delivered)
    reassembly_.accept(answer.pieces, payload, place, [&](ObjectId index) { panels_.at(index).is_whole = true; });
  puller->second.note(answer, now);
  Neighbour& neighbour = ring_[puller->first];
  neighbour.is_silent = false;
  if (answer.state != Pieces::State::delivered) neighbour.bypassed_until = current_ + bypass_length;
}

void PanelFeed::note_lost(std::span<const Pace> paces) {
  for (HolderId place = 0; place < paces.size(); ++place) {
    if (std::exchange(ring_[place].is_lost, paces[place].lost) != paces[place].lost)
      reader_.suspect(ring_[place].name, paces[place].lost);
  }
}

void PanelFeed::step(std::span<const double> factors, Instant now, Outbox& outbox) {
  watch_upstream(now);
  fetch(now, outbox);
  if (!factors.empty()) take_blocks(factors, now);
  reader_.step(now, outbox);
  pulls_.refuse([&](ObjectId index) { return !panels_.contains(index); }, outbox);
  pulls_.serve([&](Piece piece) { return bytes_of(piece); }, outbox);
}

std::optional<Matrix> PanelFeed::current() const {
  const auto panel = panels_.find(current_);
  if (panel == panels_.end() || !panel->second.is_whole) return std::nullopt;
  return Matrix{.data = panel->second.bytes.share(),
                .precision = precision_,
                .rows = current_rows().count,
                .columns = reader_.source().depth};
}

Instant PanelFeed::wake_at() const {
  Instant wake = std::min(read_on_at_, reader_.wake_at());
  for (const auto& [place, puller] : pullers_) wake = std::min(wake, puller.wake_at());
  return wake;
}

RowRange PanelFeed::rows_of_panel(std::size_t index) const {
  const Layout& layout = reader_.source().surviving.layout;
  const std::size_t height = panel_blocks_ * layout.block_rows;
  return {.first = index * height, .count = std::min(height, minus_or_zero(layout.rows, index * height))};
}

// The agent to pull panel `index` from. A relay never looks beyond the panel's head, so no two wait for each other. The
// others may pull from any relay, and spread over all of them.
std::optional<HolderId> PanelFeed::upstream_for(std::size_t index) const {
  if (index == 0) return std::nullopt;
  const auto is_usable = [&](HolderId place) {
    const Neighbour& neighbour = ring_[place];
    return neighbour.is_relay && !neighbour.is_lost && !neighbour.is_silent && index >= neighbour.bypassed_until;
  };
  for (std::size_t turn = 0; !ring_[self_].is_relay && turn < heads_.size(); ++turn) {
    if (const HolderId place = heads_[(self_ + turn) % heads_.size()]; is_usable(place)) return place;
  }
  for (HolderId place = self_; ring_[self_].is_relay && place != heads_[index % heads_.size()];) {
    place = HolderId((place + ring_.size() - 1) % ring_.size());
    if (is_usable(place)) return place;
  }
  return std::nullopt;
}

Bytes PanelFeed::bytes_of(Piece piece) const {
  const Panel& panel = panels_.at(piece.object);
  const ByteRange range = chunking_.range(piece);
  const std::size_t bytes_read = panel.rows_read * reader_.source().depth * size_of(precision_);
  const bool is_here =
      panel.is_whole || (panel.is_read_here ? range.offset + range.size <= bytes_read : reassembly_.has(piece));
  return is_here ? panel.bytes.slice(range.offset, range.size) : Bytes();
}

void PanelFeed::watch_upstream(Instant now) {
  for (const auto& [place, puller] : pullers_) ring_[place].is_silent = puller.silence(now) > timing::peer_patience;
  const auto panel = panels_.find(current_);
  if (panel == panels_.end() || panel->second.is_whole || panel->second.is_read_here) {
    starving_since_.reset();
    return;
  }
  const Instant since = starving_since_.value_or(now);
  starving_since_ = since;
  if (now - since <= (2 * reading_time_) + timing::peer_patience) return;
  if (const std::optional<HolderId> slow = upstream_for(current_))
    ring_[*slow].bypassed_until = current_ + (2 * bypass_length);
  read_here(current_);
}

void PanelFeed::fetch(Instant now, Outbox& outbox) {
  std::map<HolderId, std::vector<ObjectId>> wanted;  // by place
  for (std::size_t index = current_; index < std::min(count_, current_ + ahead + 2); ++index) {
    if (!panels_.contains(index)) {
      if (index > current_ + ahead && !pulls_.wants(static_cast<ObjectId>(index))) break;
      if (panels_.size() == SummaSpec::panels_held) panels_.erase(panels_.begin());
      panels_[index].bytes = Bytes::allocate(chunking_.object_bytes);
    }
    if (panels_[index].is_whole || panels_[index].is_read_here) continue;
    if (const std::optional<HolderId> place = upstream_for(index)) {
      wanted[*place].push_back(static_cast<ObjectId>(index));
      pullers_.try_emplace(*place, node_called(ring_[*place].name), form_);
    } else {
      read_here(index);
    }
  }
  for (auto& [place, puller] : pullers_) puller.pull(wanted[place], reassembly_, now, outbox);
}

void PanelFeed::read_here(std::size_t index) {
  // A new buffer, because pieces that came round the ring may be queued for sending, and must not be overwritten.
  panels_[index] = {.bytes = Bytes::allocate(chunking_.object_bytes), .is_read_here = true};
  reassembly_.forget(static_cast<ObjectId>(index));
  reading_.push_back(index);
  const std::size_t end = std::min((index + 1) * panel_blocks_, reader_.source().surviving.layout.data_count());
  for (std::size_t block = index * panel_blocks_; block < end; ++block) reader_.want(block);
}

void PanelFeed::take_blocks(std::span<const double> factors, Instant now) {
  const SourcePart& source = reader_.source();
  const std::size_t row_bytes = source.depth * size_of(precision_);
  read_on_at_ = never;
  for (std::size_t taken = 0; taken < limits::step_bytes; taken += source.formats().data.bytes()) {
    const std::optional<Bytes> block = reader_.take();
    if (!block) return;
    Panel& panel = panels_.at(reading_.front());
    const RowRange rows = rows_of_panel(reading_.front());
    const std::size_t count = std::min(source.surviving.layout.block_rows, rows.count - panel.rows_read);
    expand_rows(source.formats().data, *block, factors.subspan(rows.first + panel.rows_read, count), precision_,
                panel.bytes.span().subspan(panel.rows_read * row_bytes));
    panel.rows_read += count;
    if (panel.rows_read < rows.count) continue;
    std::ranges::fill(panel.bytes.span().subspan(rows.count * row_bytes), std::byte{0});
    panel.is_whole = true;
    if (reading_.front() == 0) reading_time_ = now - started_;
    reading_.pop_front();
  }
  read_on_at_ = now;
}

}  // namespace prorata
