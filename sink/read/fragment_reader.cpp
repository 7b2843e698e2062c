#include "sink/read/fragment_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "sink/runtime/links.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

constexpr std::size_t requests_in_flight = 32;

}  // namespace

std::map<std::size_t, std::vector<RowRange>> rows_by_block(const Layout& layout, std::span<const RowRange> rows) {
  std::map<std::size_t, std::vector<RowRange>> by_block;
  for (const RowRange range : rows) {
    for (std::size_t index = layout.index_at(range.first); index <= layout.index_at(range.end() - 1); ++index) {
      const RowRange own = layout.rows_of(layout.data_block(index));
      const RowRange some = overlap(range, own);
      by_block[index].push_back({some.first - own.first, some.count});
    }
  }
  return by_block;
}

FragmentReader::FragmentReader(const StoredPart& part, std::optional<HolderId> avoided)
    : session_(part.session()),
      part_(part),
      holders_(part.holders()),
      formats_(formats_of(part.layout(), part.metadata())),
      id_(session_.new_stamp()),
      surviving_{.layout = part.layout(), .held = std::vector<bool>(part.layout().blocks(), true)},
      rows_read_(holders_.nodes.size()) {
  for (HolderId holder = 0; holder < holders_.nodes.size(); ++holder) {
    if (holders_.nodes[holder] && holder != avoided) continue;
    surviving_.lose(holder);
    troubles_[holder] = holder == avoided ? "it returned wrong numbers" : "it is not in the cluster file";
  }
}

// Rebuilt floating-point rows are right only to rounding, so for those the link must cost the user a noticeable wait.
bool FragmentReader::bypass_slow_links(double fraction, Fidelity fidelity) {
  if (fidelity == Fidelity::exact && !is_rebuilt_exactly()) return false;
  constexpr double noticeable_seconds = 1;
  constexpr double speedup_min = 2;
  const Layout& layout = part_.layout();
  const ByNode<double> factors = link_factors(session_);
  for (HolderId holder = 0; holder < holders_.nodes.size(); ++holder) {
    const std::optional<NodeId>& node = holders_.nodes[holder];
    if (!node || factors[*node] == 1) continue;
    const double blocks = real(layout.blocks_of(holder).size()) * real(layout.code.k) / real(layout.code.slots());
    // Both in blocks at the typical speed. Each of its blocks is rebuilt from k others.
    const double direct = blocks / factors[*node];
    const double round = real(layout.data_count()) + (blocks * real(layout.code.k - 1));
    const double seconds = fraction * blocks * real(formats_.data.bytes()) / session_.links[*node].speed;
    if (is_rebuilt_exactly() ? direct > round : direct > speedup_min * round && seconds > noticeable_seconds)
      bypassed_.push_back(holder);
  }
  return !bypassed_.empty();
}

Task<bool> FragmentReader::read(std::vector<Fragment> fragments, const Take& take_fragment) {
  const TimeLedger::Scope stage(session_.times, TimedStage::reading);
  fragments_ = std::move(fragments);
  take_ = take_fragment;
  for (std::size_t index = 0; index < fragments_.size(); ++index) unasked_.insert(index);
  Instant last_possible = session_.now();
  Instant tick_at = session_.now();
  while (!unasked_.empty() || !awaited_.empty()) {
    const bool is_possible = ask_for_more();
    if (is_possible) last_possible = session_.now();
    if (!is_possible && (surviving_.can_lose() < 0 || session_.now() - last_possible >= timing::holder_return_wait))
      co_return false;
    // The answer to an empty Read shows which requests were lost, or that a lost holder is back.
    for (HolderId holder = 0; session_.now() >= tick_at && holder < holders_.nodes.size(); ++holder) {
      const std::optional<NodeId>& node = holders_.nodes[holder];
      const auto is_to_it = [&](const auto& sent) { return node_of(sent.second.block) == node; };
      if (node && (session_.is_lost(*node) || std::ranges::any_of(awaited_, is_to_it)))
        session_.send(*node, Read{.request = id_, .part = part_.part().id, .sequence = ++sequence_});
    }
    if (session_.now() >= tick_at) tick_at = session_.now() + timing::question_period;
    const std::vector<NodeMessage> messages = co_await session_.wait_until(tick_at);
    for (const NodeMessage& incoming : messages) take(incoming);
    ask_again(
        [&](std::uint64_t /*sequence*/, const Request& request) { return session_.is_lost(node_of(request.block)); });
  }
  co_return true;
}

std::string FragmentReader::losses() const {
  std::string text;
  for (HolderId holder = 0; holder < holders_.nodes.size(); ++holder) {
    const std::optional<NodeId>& node = holders_.nodes[holder];
    if (troubles_.contains(holder)) {
      text += node ? session_.describe(*node, troubles_.at(holder))
                   : fmt::format("\n  {}: {}", holders_.names[holder], troubles_.at(holder));
    } else if (node && session_.is_lost(*node)) {
      text += session_.describe(*node, session_.trouble_of(*node));
    }
  }
  return text;
}

void FragmentReader::add_to(Report& report) const {
  for (const HolderId holder : bypassed_) {
    if (is_rebuilt_exactly() || report.rows_rebuilt == 0) break;
    report.warnings.push_back(
        fmt::format("{} is behind a slow link, so it was not read; 'prorata rebalance' moves rows off it",
                    quote(holders_.names[holder])));
  }
  for (HolderId holder = 0; holder < holders_.nodes.size(); ++holder) {
    if (const std::optional<NodeId>& node = holders_.nodes[holder])
      report.agents[*node].rows_computed += rows_read_[holder];
  }
}

// Returns false if a fragment cannot be read for now.
bool FragmentReader::ask_for_more() {
  if (unasked_.empty() || awaited_.size() > requests_in_flight / 2) return true;
  const SurvivingBlocks blocks = readable();
  SurvivingBlocks near = blocks;
  for (const HolderId holder : bypassed_) near.lose(holder);
  for (; !unasked_.empty() && awaited_.size() < requests_in_flight; unasked_.erase(unasked_.begin())) {
    Fragment& fragment = fragments_[*unasked_.begin()];
    std::optional<std::vector<Term>> terms = near.terms_of(fragment.block_index, std::nullopt);
    if (!terms) terms = blocks.terms_of(fragment.block_index, std::nullopt);
    if (!terms) return false;
    fragment.terms = std::move(*terms);
    std::erase_if(fragment.terms, [](const Term& term) { return term.weight == 0; });
    for (const Term& term : fragment.terms) {
      if (fragment.received.contains(term.block)) continue;
      awaited_[++sequence_] = {.fragment = *unasked_.begin(), .block = term.block};
      session_.send(node_of(term.block),
                    Read{id_, part_.part().id, sequence_, term.block, fragment.rows, fragment.columns});
    }
    deliver_if_whole(*unasked_.begin());
  }
  return true;
}

void FragmentReader::take(const NodeMessage& incoming) {
  const auto* answer = incoming.as<Pieces>();
  const std::optional<HolderId> holder = holders_.nodes.find(incoming.node);
  if (answer == nullptr || answer->job != id_ || !holder) return;
  const auto found = awaited_.find(answer->sequence);
  if (answer->state == Pieces::State::lacking) {
    surviving_.lose(*holder);
    troubles_[*holder] = "it does not hold its blocks any more";
  } else if (found != awaited_.end() && node_of(found->second.block) == incoming.node) {
    const BlockId block = found->second.block;
    const std::size_t index = found->second.fragment;
    Fragment& fragment = fragments_[index];
    const BlockFormat& format = formats_.of(block);
    const Bytes entries = Bytes::allocate(incoming.message.payload.size());  // a payload need not be aligned
    std::ranges::copy(incoming.message.payload.span(), entries.data());
    if (answer->state == Pieces::State::delivered &&
        format.kind().is_selection(format, entries, count_in(fragment.rows), count_in(fragment.columns))) {
      fragment.received[block] = entries;
      if (fragment.columns.front().first == fragments_.front().columns.front().first)
        rows_read_[*holder] += count_in(fragment.rows);
      awaited_.erase(found);
      deliver_if_whole(index);
    } else {
      surviving_.held[block] = false;
      troubles_[*holder] = "it holds damaged blocks";
    }
  }
  ask_again([&](std::uint64_t sequence, const Request& request) {
    return !surviving_.held[request.block] || (node_of(request.block) == incoming.node && sequence < answer->sequence);
  });
}

void FragmentReader::deliver_if_whole(std::size_t index) {
  Fragment& fragment = fragments_[index];
  if (!std::ranges::all_of(fragment.terms, [&](const Term& term) { return fragment.received.contains(term.block); }))
    return;
  take_(index, fragment);
  fragment.received.clear();
}

// Plans anew the fragments that have a lost request.
void FragmentReader::ask_again(const std::function<bool(std::uint64_t, const Request&)>& is_lost) {
  for (const auto& [sequence, request] : awaited_) {
    if (is_lost(sequence, request)) unasked_.insert(request.fragment);
  }
  std::erase_if(awaited_, [&](const auto& sent) { return unasked_.contains(sent.second.fragment); });
}

SurvivingBlocks FragmentReader::readable() const {
  SurvivingBlocks blocks = surviving_;
  for (HolderId holder = 0; holder < holders_.nodes.size(); ++holder) {
    if (const std::optional<NodeId>& node = holders_.nodes[holder]; node && session_.is_lost(*node))
      blocks.lose(holder);
  }
  return blocks;
}

NodeId FragmentReader::node_of(BlockId block) const {
  return holders_.nodes[holders_.layout.holder_of[block]].value_or(0);  // blocks of unknown holders are never asked for
}

}  // namespace prorata
