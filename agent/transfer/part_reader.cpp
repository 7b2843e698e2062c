#include "agent/transfer/part_reader.hpp"

#include <algorithm>

#include "agent/timing.hpp"
#include "base/text.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

constexpr std::size_t ahead_max = 16;
constexpr std::size_t ahead_bytes = 8 * mebibyte;

bool is_of(const Shard& shard, const SourcePart& source, std::optional<HolderId> holder) {
  return holder &&
         shard.shape() == ShardShape{source.surviving.layout, *holder, source.precision, source.depth, source.packing};
}

}  // namespace

PartReader::PartReader(SourcePart source, std::shared_ptr<Shard> own, Settings settings)
    : source_(std::move(source)),
      own_(std::move(own)),
      settings_(std::move(settings)),
      chunking_(Chunking::of_blocks(settings_.piece_bytes, source_.formats())),
      prompt_(source_.surviving),
      reassembly_(chunking_) {
  self_ = source_.holders.find(settings_.self);
  if (own_ && !is_of(*own_, source_, self_)) own_.reset();
  if (!self_ || own_) return;
  const auto is_counted_on = [&](BlockId block) -> bool { return source_.surviving.held[block]; };
  if (std::ranges::any_of(source_.surviving.layout.blocks_of(*self_), is_counted_on)) lose(*self_);
}

std::size_t PartReader::look_further_ahead(std::size_t spare_bytes) {
  const std::size_t more = std::min(std::min(spare_bytes, ahead_bytes) / chunking_.parity_bytes, ahead_max - ahead_);
  ahead_ += more;
  return more * chunking_.parity_bytes;
}

std::optional<Bytes> PartReader::take() {
  const std::optional<std::vector<Term>> terms = wanted_.empty() ? std::nullopt : terms_of(wanted_.front());
  if (!terms) return std::nullopt;
  if (*terms != begun_) {
    begun_ = *terms;
    added_ = 0;
    sum_.clear();
  }
  const bool is_copy = begun_.size() == 1 && begun_.front().weight == 1;  // a copy bypasses sum_ to keep its bits
  Bytes block;
  for (; added_ < begun_.size(); ++added_) {
    block = at_hand(begun_[added_].block);
    if (block.empty()) return std::nullopt;
    if (!is_copy) sum_.add(begun_[added_].weight, source_.formats().of(begun_[added_].block), block.span());
  }
  if (!is_copy) {
    block = Bytes::allocate(chunking_.object_bytes);
    sum_.write_to(source_.formats().data, block.span());
  }
  wanted_.pop_front();
  added_ = 0;
  return block;
}

void PartReader::receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) {
  const auto puller =
      std::ranges::find_if(pullers_, [&](const auto& held) { return held.second.expects(from, answer); });
  if (puller == pullers_.end()) return;
  const HolderId holder = puller->first;
  const auto place = [&](ObjectId object) {
    const BlockId block(object);
    const auto found = fetched_.find(block);
    if (found == fetched_.end() || found->second.is_whole) return Bytes();
    require(source_.surviving.layout.holder_of[block] == holder, "blocks from their holder");
    return found->second.bytes;
  };
  if (answer.state == Pieces::State::delivered)
    reassembly_.accept(answer.pieces, payload, place,
                       [&](ObjectId block) { fetched_.at(BlockId(block)).is_whole = true; });
  puller->second.note(answer, now);
  bytes_received_ += payload.size();
  if (answer.state == Pieces::State::lacking) lose(holder);
  for (const Piece& piece : answer.pieces) {
    if (answer.state == Pieces::State::damaged && !place(piece.object).empty()) lose(holder, BlockId(piece.object));
  }
  if (silent_.erase(holder) > 0) reconsider();
}

void PartReader::suspect(const std::string& holder, bool is_suspect) {
  const std::optional<HolderId> index = source_.holders.find(holder);
  if (!index || index == self_) return;
  silent_.erase(*index);
  if (is_suspect) silent_.insert(*index);
  reconsider();
}

void PartReader::step(Instant now, Outbox& outbox) {
  for (const auto& [holder, puller] : pullers_) {
    if (puller.silence(now) > settings_.patience.value_or(timing::holder_silence_max) && silent_.insert(holder).second)
      reconsider();
  }
  const std::vector<BlockId> blocks = upcoming();
  std::erase_if(fetched_, [&](const auto& fetched) {
    const bool is_spent = std::ranges::count(blocks, fetched.first) == 0;
    if (is_spent) reassembly_.forget(fetched.first);
    return is_spent;
  });
  std::map<HolderId, std::vector<ObjectId>> by_holder;
  for (const BlockId block : blocks) {
    Fetched& fetched = fetched_[block];
    if (fetched.bytes.empty()) fetched.bytes = Bytes::allocate(chunking_.size_of(block));
    if (fetched.is_whole) continue;
    const HolderId holder = source_.surviving.layout.holder_of[block];
    by_holder[holder].push_back(block);
    const Pull form{settings_.job, Content::stored_blocks, source_.part, chunking_.piece_bytes};
    const Puller& puller = pullers_.try_emplace(holder, node_called(source_.holders[holder]), form).first->second;
    if (puller.silence(now) > timing::holder_silence_max) failure_ = "it has no answer from " + source_.holders[holder];
  }
  for (auto& [holder, puller] : pullers_) puller.pull(by_holder[holder], reassembly_, now, outbox);
}

Instant PartReader::wake_at() const {
  Instant wake = never;
  for (const auto& [holder, puller] : pullers_) wake = std::min(wake, puller.wake_at());
  return wake;
}

std::optional<std::vector<Term>> PartReader::terms_of(std::size_t index) const {
  if (std::optional<std::vector<Term>> terms = prompt_.terms_of(index, self_)) return terms;
  return source_.surviving.terms_of(index, self_);
}

// The next blocks that must come from other agents.
std::vector<BlockId> PartReader::upcoming() const {
  std::vector<BlockId> blocks;
  for (std::size_t place = 0; place < std::min(wanted_.size(), 4 * ahead_max); ++place) {
    const std::vector<Term> terms = terms_of(wanted_[place]).value_or(std::vector<Term>());
    for (const Term& term : std::span(terms).subspan(place == 0 && terms == begun_ ? added_ : 0)) {
      if (source_.surviving.layout.holder_of[term.block] == self_ || std::ranges::count(blocks, term.block) > 0)
        continue;
      blocks.push_back(term.block);
      if (blocks.size() == ahead_) return blocks;
    }
  }
  return blocks;
}

Bytes PartReader::at_hand(BlockId block) {
  if (const HolderId holder = source_.surviving.layout.holder_of[block]; holder == self_) {
    if (own_ && own_->verify(block)) return own_->block(block);
    lose(holder, block);
    return {};
  }
  const auto found = fetched_.find(block);
  return found != fetched_.end() && found->second.is_whole ? found->second.bytes : Bytes();
}

// Gives up on all of a holder's blocks, or on `only` one damaged block.
void PartReader::lose(HolderId holder, std::optional<BlockId> only) {
  if (std::ranges::count(lost_, source_.holders[holder]) == 0) lost_.push_back(source_.holders[holder]);
  if (settings_.patience && only) source_.surviving.held[*only] = false;
  if (settings_.patience && !only) source_.surviving.lose(holder);
  if (!settings_.patience || source_.surviving.can_lose() < 0)
    failure_ = "the blocks that it needs are gone or damaged on " + join(lost_);
  reconsider();
}

void PartReader::reconsider() {
  if (!settings_.patience) return;
  prompt_ = source_.surviving;
  for (const HolderId holder : silent_) prompt_.lose(holder);
}

}  // namespace prorata
