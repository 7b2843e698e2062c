#include "sink/read/entry_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

constexpr std::size_t requests_in_flight = 32;

}  // namespace

EntryReader::EntryReader(const StoredPart& part, std::optional<HolderId> avoided)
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

Task<std::optional<std::vector<EntryReader::Run>>> EntryReader::read(std::span<const RowRange> rows,
                                                                     std::span<const RowRange> columns,
                                                                     std::span<double> out) {
  out_ = out;
  cut(rows, columns);
  Instant last_possible = session_.now();
  Instant tick_at = session_.now();
  while (!unasked_.empty() || !awaited_.empty()) {
    const bool is_possible = ask_for_more();
    if (is_possible) last_possible = session_.now();
    if (!is_possible && (surviving_.can_lose() < 0 || session_.now() - last_possible >= timing::holder_return_wait))
      co_return std::nullopt;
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
  co_return std::move(runs_);
}

std::string EntryReader::losses() const {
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

void EntryReader::add_to(Report& report) const {
  for (HolderId holder = 0; holder < holders_.nodes.size(); ++holder) {
    if (const std::optional<NodeId>& node = holders_.nodes[holder])
      report.agents[*node].rows_computed += rows_read_[holder];
  }
}

void EntryReader::cut(std::span<const RowRange> rows, std::span<const RowRange> columns) {
  const std::size_t block_rows = holders_.layout.block_rows;
  std::map<std::size_t, std::vector<RowRange>> by_block;
  for (const RowRange range : rows) {
    for (std::size_t index = range.first / block_rows; index * block_rows < range.end(); ++index) {
      const RowRange some = overlap(range, {index * block_rows, block_rows});
      by_block[index].push_back({some.first % block_rows, some.count});
    }
  }
  width_ = count_in(columns);
  const std::size_t entries_max = session_.settings().piece_bytes / size_of(formats_.parity.storage);
  const std::vector<std::vector<RowRange>> panels = in_groups(columns, entries_max, Read::ranges_max);
  runs_.clear();
  fragments_.clear();
  for (std::size_t row = 0; const auto& [index, ranges] : by_block) {
    for (const std::vector<RowRange>& some :
         in_groups(ranges, std::max<std::size_t>(entries_max / width_, 1), Read::ranges_max)) {
      for (std::size_t column = 0; const std::vector<RowRange>& panel : panels) {
        unasked_.insert(fragments_.size());
        fragments_.push_back({index, some, panel, runs_.size(), std::exchange(column, column + count_in(panel))});
      }
      row = runs_.emplace_back(Run{.rows = {row, count_in(some)}}).rows.end();
    }
  }
}

// Returns false if a fragment cannot be read for now.
bool EntryReader::ask_for_more() {
  if (unasked_.empty() || awaited_.size() > requests_in_flight / 2) return true;
  const SurvivingBlocks blocks = readable();
  for (; !unasked_.empty() && awaited_.size() < requests_in_flight; unasked_.erase(unasked_.begin())) {
    Fragment& fragment = fragments_[*unasked_.begin()];
    std::optional<std::vector<Term>> terms = blocks.terms_of(fragment.block_index, std::nullopt);
    if (!terms) return false;
    fragment.terms = std::move(*terms);
    std::erase_if(fragment.terms, [](const Term& term) { return term.weight == 0; });
    for (const Term& term : fragment.terms) {
      if (fragment.received.contains(term.block)) continue;
      awaited_[++sequence_] = {.fragment = *unasked_.begin(), .block = term.block};
      session_.send(node_of(term.block),
                    Read{id_, part_.part().id, sequence_, term.block, fragment.rows, fragment.columns});
    }
    decode(fragment);
  }
  return true;
}

void EntryReader::take(const NodeMessage& incoming) {
  const auto* answer = incoming.as<Pieces>();
  const std::optional<HolderId> holder = holders_.nodes.find(incoming.node);
  if (answer == nullptr || answer->job != id_ || !holder) return;
  const auto found = awaited_.find(answer->sequence);
  if (answer->state == Pieces::State::lacking) {
    surviving_.lose(*holder);
    troubles_[*holder] = "it does not hold its blocks any more";
  } else if (found != awaited_.end() && node_of(found->second.block) == incoming.node) {
    const BlockId block = found->second.block;
    Fragment& fragment = fragments_[found->second.fragment];
    const std::size_t rows = runs_[fragment.run].rows.count;
    const Bytes& entries = incoming.message.payload;
    if (answer->state == Pieces::State::delivered &&
        entries.size() == rows * count_in(fragment.columns) * size_of(formats_.of(block).storage)) {
      // A payload need not be aligned for its entries.
      std::ranges::copy(entries.span(), (fragment.received[block] = Bytes::allocate(entries.size())).data());
      if (fragment.first_column == 0) rows_read_[*holder] += rows;
      awaited_.erase(found);
      decode(fragment);
    } else {
      surviving_.held[block] = false;
      troubles_[*holder] = "it holds damaged blocks";
    }
  }
  ask_again([&](std::uint64_t sequence, const Request& request) {
    return !surviving_.held[request.block] || (node_of(request.block) == incoming.node && sequence < answer->sequence);
  });
}

// Writes the fragment to the output, if all its terms have arrived.
void EntryReader::decode(Fragment& fragment) {
  if (!std::ranges::all_of(fragment.terms, [&](const Term& term) { return fragment.received.contains(term.block); }))
    return;
  Run& run = runs_[fragment.run];
  const Layout& layout = holders_.layout;
  const std::size_t columns = count_in(fragment.columns);
  for (std::size_t row = 0; row < run.rows.count; ++row) {
    const std::span sums = out_.subspan(((run.rows.first + row) * width_) + fragment.first_column, columns);
    // Adding to minus zero changes no number, not even minus zero.
    std::ranges::fill(sums, -0.0);
    for (const Term& term : fragment.terms) {
      const BlockFormat& format = formats_.of(term.block);
      const std::size_t row_bytes = columns * size_of(format.storage);
      format.kind().combiner()->add(format, term.weight,
                                    fragment.received.at(term.block).span().subspan(row * row_bytes, row_bytes),
                                    sums.data());
    }
  }
  double amplification = 0;
  for (const Term& term : fragment.terms)
    amplification += std::abs(term.weight) * layout.code.size_of(layout.slot_of(term.block));
  run.amplification = std::max(run.amplification, amplification);
  run.is_rebuilt = run.is_rebuilt || fragment.terms.front().block != layout.data_block(fragment.block_index);
  fragment.received.clear();
}

// Plans anew the fragments that have a lost request.
void EntryReader::ask_again(const std::function<bool(std::uint64_t, const Request&)>& is_lost) {
  for (const auto& [sequence, request] : awaited_) {
    if (is_lost(sequence, request)) unasked_.insert(request.fragment);
  }
  std::erase_if(awaited_, [&](const auto& sent) { return unasked_.contains(sent.second.fragment); });
}

SurvivingBlocks EntryReader::readable() const {
  SurvivingBlocks blocks = surviving_;
  for (HolderId holder = 0; holder < holders_.nodes.size(); ++holder) {
    if (const std::optional<NodeId>& node = holders_.nodes[holder]; node && session_.is_lost(*node))
      blocks.lose(holder);
  }
  return blocks;
}

NodeId EntryReader::node_of(BlockId block) const {
  return holders_.nodes[holders_.layout.holder_of[block]].value_or(0);  // blocks of unknown holders are never asked for
}

}  // namespace prorata
