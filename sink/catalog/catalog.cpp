#include "sink/catalog/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "base/text.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

using ListPoll = Poll<List, Listing>;
using CommitPoll = Poll<CommitRequest, CommitReply>;

// What the agents that know an entry say about it.
struct Tally {
  Entry entry;
  std::size_t witnesses = 0;
  std::vector<std::vector<std::size_t>> blocks{};  // by part and stripe
  std::optional<double> moved{};

  void add(const Listed& listed) {
    if (listed.moved) moved = std::min(moved.value_or(1), *listed.moved);
    ++witnesses;
    blocks.resize(entry.parts.size());
    for (std::size_t part = 0; part < std::min(blocks.size(), listed.stripes.size()); ++part) {
      const std::vector<bool>& held = listed.stripes[part];
      blocks[part].resize(std::max(blocks[part].size(), held.size()));
      for (StripeId stripe = 0; stripe < held.size(); ++stripe) blocks[part][stripe] += held[stripe] ? 1U : 0U;
    }
  }

  [[nodiscard]] int can_lose() const {
    // An empty matrix has no blocks, and survives as long as one agent knows its entry.
    int spare = entry.parts.empty() ? static_cast<int>(witnesses) - 1 : static_cast<int>(Code::parity_max);
    for (std::size_t part = 0; part < blocks.size(); ++part) {
      const std::size_t fewest = blocks[part].empty() ? 0 : std::ranges::min(blocks[part]);
      spare = std::min(spare, static_cast<int>(fewest) - static_cast<int>(entry.parts[part].code.k));
    }
    return std::max(spare, -1);
  }
};

// The tallies of those entries for one name that no other covers.
class Tallies {
 public:
  void add(const Listed& listed) {
    const Entry& entry = listed.entry;
    if (const auto after = by_row_.upper_bound(entry.first_row); after != by_row_.begin()) {
      Tally& before = std::prev(after)->second;
      if (before.entry.rank() == entry.rank()) before.add(listed);
      if (before.entry.covers(entry)) return;
    }
    if (!by_row_.empty() && by_row_.begin()->second.entry.version > entry.version) return;
    std::erase_if(by_row_, [&](const auto& known) { return entry.covers(known.second.entry); });
    by_row_.try_emplace(entry.first_row, Tally{.entry = entry}).first->second.add(listed);
  }

  // How many agents know the segment that the fewest know.
  [[nodiscard]] std::size_t witnesses() const {
    std::size_t fewest = by_row_.empty() ? 0 : SIZE_MAX;
    for (const auto& [row, tally] : by_row_) fewest = std::min(fewest, tally.witnesses);
    return fewest;
  }

  [[nodiscard]] LookupResult result() const {
    LookupResult found;
    int can_lose = INT_MAX;
    std::optional<double> moved;
    for (std::size_t end = 0; const auto& [row, tally] : by_row_) {
      found.segments.push_back({.entry = tally.entry, .can_lose = tally.can_lose()});
      const bool follows_a_gap = row > std::exchange(end, tally.entry.range().end());
      can_lose = std::min(can_lose, follows_a_gap ? -1 : found.segments.back().can_lose);
      if (tally.moved) moved = std::min(moved.value_or(1), *tally.moved);
    }
    MatrixInfo& info = found.info = info_of(found.entries(), can_lose);
    if (!moved || info.state == MatrixState::lost) return found;
    info.state = info.state == MatrixState::whole ? MatrixState::rebalancing : MatrixState::repairing;
    info.progress = *moved;
    return found;
  }

 private:
  std::map<std::size_t, Tally> by_row_;
};

std::map<std::string, Tallies> weigh(const Listings& listings) {
  std::map<std::string, Tallies> by_name;
  for (const std::optional<Listing>& listing : listings) {
    if (!listing) continue;
    for (const Listed& listed : listing->entries) by_name[listed.entry.name].add(listed);
  }
  return by_name;
}

Tally weigh(const CommitPoll& poll) {
  Tally tally{.entry = poll.question().entry};
  for (const std::optional<CommitReply>& reply : poll.answers()) {
    if (!reply) continue;
    const std::optional<Listed>& current = reply->current;
    if (current && current->entry.rank() == tally.entry.rank()) tally.add(*current);
  }
  return tally;
}

bool is_superseded(const CommitPoll& poll) {
  const Entry& entry = poll.question().entry;
  return std::ranges::any_of(poll.answers(), [&](const std::optional<CommitReply>& reply) {
    return reply && reply->current && reply->current->entry.rank() != entry.rank() &&
           reply->current->entry.covers(entry);
  });
}

// Once a majority names the same usable version, there is no need to wait for an agent that may be frozen.
bool is_conclusive(const Session& session, const ListPoll& poll, const std::string& name) {
  if (2 * poll.count() <= session.size()) return false;
  const Tallies tallies = weigh(poll.answers())[name];
  if (2 * tallies.witnesses() <= session.size()) return false;
  const LookupResult found = tallies.result();
  return !found.front().removed && found.info.can_lose >= 0;
}

std::vector<MatrixInfo> matrices_in(const ListPoll& poll) {
  std::vector<MatrixInfo> matrices;
  for (const auto& [name, tallies] : weigh(poll.answers())) {
    if (const LookupResult found = tallies.result(); !found.front().removed) matrices.push_back(found.info);
  }
  return matrices;
}

// Throws unless some disk has recorded an entry without parts. An entry with parts was saved when it was prepared.
void require_durable(const Session& session, const CommitPoll& poll, const Entry& entry) {
  // Full disks cannot take a tombstone, but need none if the matrix's files are gone from every node.
  const auto is_clean = [](const std::optional<CommitReply>& reply) { return reply && !reply->has_leftovers; };
  if (entry.removed && std::ranges::all_of(poll.answers(), is_clean)) return;
  std::string troubles;
  for (NodeId node = 0; node < poll.answers().size(); ++node) {
    const std::optional<CommitReply>& reply = poll.answers()[node];
    if (reply && reply->is_on_disk) return;
    if (reply && !reply->disk_trouble.empty()) troubles += session.describe(node, reply->disk_trouble);
  }
  if (troubles.empty()) return;
  throw ClusterError(
      fmt::format("{} is {} for now, but no disk has recorded that, and a restart of the cluster would undo it; "
                  "mend the disks, and the agents will catch up:{}",
                  quote(entry.name), entry.removed ? "removed" : "stored", troubles));
}

}  // namespace

std::vector<Entry> LookupResult::entries() const {
  std::vector<Entry> all(segments.size());
  std::ranges::transform(segments, all.begin(), &FoundSegment::entry);
  return all;
}

std::size_t LookupResult::index_at(std::size_t row) const {
  std::size_t index = 0;
  while (index + 1 < segments.size() && segments[index + 1].entry.first_row <= row) ++index;
  return index;
}

bool LookupResult::outdates(const FoundSegment& earlier) const {
  const FoundSegment& present = segments[index_at(earlier.entry.first_row)];
  return present.entry.rank() != earlier.entry.rank() || present.can_lose > earlier.can_lose;
}

MatrixInfo info_of(std::span<const Entry> segments, int can_lose) {
  const Entry& entry = segments.front();
  const auto [is_by_columns, is_complex] = entry.orientation;
  const bool is_whole = std::cmp_greater_equal(can_lose, parity_of(segments));
  const MatrixState if_usable = is_whole ? MatrixState::whole : MatrixState::degraded;
  MatrixInfo info{.name = entry.name,
                  .rows = segments.back().range().end(),
                  .columns = entry.columns / (is_complex ? 2 : 1),
                  .precision = entry.precision,
                  .has_transpose = entry.has_transpose,
                  .can_lose = can_lose,
                  .rebuilt = std::ranges::any_of(segments, &Entry::was_rebuilt),
                  .state = can_lose < 0 ? MatrixState::lost : if_usable,
                  .storage = entry.storage,
                  .is_complex = is_complex,
                  .axis = is_by_columns ? 1 : 0,
                  .segments = segments.size()};
  if (is_by_columns) std::swap(info.rows, info.columns);
  for (const Entry& segment : segments) {
    info.bytes += bytes_of(segment);
    if (segment.sparse_entries)
      info.nonzeros = info.nonzeros.value_or(0) + (*segment.sparse_entries / (is_complex ? 2 : 1));
  }
  return info;
}

std::map<std::string, LookupResult> results_in(const Listings& listings) {
  std::map<std::string, LookupResult> results;
  for (const auto& [name, tallies] : weigh(listings)) results.emplace(name, tallies.result());
  const auto rank_of = [](const FoundSegment& segment) { return segment.entry.rank(); };
  for (NodeId node = 0; node < listings.size(); ++node) {
    const std::optional<Listing>& listing = listings[node];
    if (!listing) continue;
    for (const Listed& listed : listing->entries) {
      std::vector<FoundSegment>& segments = results.at(listed.entry.name).segments;
      const auto same = std::ranges::find(segments, listed.entry.rank(), rank_of);
      if (same != segments.end() && same->entry.parts == listed.entry.parts) same->stripes[node] = listed.stripes;
    }
  }
  return results;
}

Task<std::vector<MatrixInfo>> list(Session& session) {
  ListPoll poll(session, {});
  co_await poll.hear_all(timing::poll_patience);
  poll.require_an_answer();
  co_return matrices_in(poll);
}

Task<std::vector<MatrixInfo>> list_until(Session& session, Instant deadline) {
  ListPoll poll(session, {});
  while (!poll.has_heard_all(timing::poll_patience) && session.now() < deadline) co_await poll.next(deadline);
  co_return matrices_in(poll);
}

Task<std::optional<LookupResult>> look_up(Session& session, std::string name, Lookup lookup) {
  require_matrix_name(name);
  const Instant started = session.now();
  ListPoll poll(session, {.request = {}, .name = name});
  const auto is_enough = [&] { return lookup == Lookup::quick && is_conclusive(session, poll, name); };
  while (!poll.has_heard_all(timing::poll_patience) && !poll.is_hopeless() && !is_enough()) co_await poll.next();
  poll.require_an_answer();
  // Nodes that answer just after the majority may know a newer entry, and count towards can_lose.
  const Instant deadline =
      session.now() + std::clamp<Duration>(session.now() - started, timing::lookup_grace_min, timing::poll_patience);
  while (!poll.has_heard_all(timing::poll_patience) && session.now() < deadline) co_await poll.next(deadline);
  auto found = results_in(poll.answers()).extract(name);
  if (!found) co_return std::nullopt;
  co_return std::move(found.mapped());
}

Task<LookupResult> find_matrix(Session& session, std::string name, Lookup lookup) {
  std::optional<LookupResult> found = co_await look_up(session, name, lookup);
  if (found && !found->front().removed) co_return std::move(*found);
  throw NotFound(
      fmt::format("no matrix is stored as {}; 'prorata ls' lists them, and 'prorata put' stores one", quote(name)));
}

Task<bool> prepare(Session& session, const Entry& entry) {
  CommitPoll poll(session, {.request = {}, .phase = CommitRequest::Phase::prepare, .entry = entry});
  const Instant deadline = session.now() + timing::busy_max;
  for (const std::string& holder : holders_of(entry)) {
    const NodeId node = session.find(holder).value_or(0);  // always found: the uploads went to this holder
    const std::optional<CommitReply>& answer = poll.answers()[node];
    while (!answer && !session.is_lost(node, poll.request()) && session.now() < deadline) co_await poll.next();
    if (!answer || !answer->has_prepared) co_return false;
  }
  co_return true;
}

Task<std::optional<int>> publish(Session& session, const Entry& entry) {
  const auto whole = static_cast<int>(parity_of(entry));
  for (bool is_first = true;; is_first = false) {
    CommitPoll poll(session, {.request = {}, .phase = CommitRequest::Phase::commit, .entry = entry});
    const auto is_whole = [&] {
      const Tally tally = weigh(poll);
      return !entry.parts.empty() && tally.witnesses > 0 && tally.can_lose() >= whole;
    };
    while (!poll.has_heard_all(timing::poll_patience) && !poll.is_hopeless() && !is_whole()) co_await poll.next();
    poll.require_an_answer();
    const Tally tally = weigh(poll);
    if (entry.parts.empty()) require_durable(session, poll, entry);
    if (is_superseded(poll)) co_return whole;
    if (tally.witnesses > 0 && (tally.can_lose() >= whole || !is_first)) co_return tally.can_lose();
    if (!is_first) co_return std::nullopt;
    // Holders that have fenced this sink still accept the entry from a neighbour, so wait for the gossip and ask again.
    co_await session.sleep(timing::job_tick);
  }
}

Task<void> remove(Session& session, std::string name) {
  co_await find_matrix(session, name);
  const Entry tombstone{.name = name, .version = session.new_stamp(), .removed = true, .parts = {}};
  co_await publish(session, tombstone);
}

// State format 1 did not record the bytes of a part, so they are estimated without its padding.
std::size_t bytes_of(const Entry& entry) {
  std::size_t bytes = 0;
  for (const Part& part : entry.parts) {
    const std::size_t data = entry.rows * entry.columns * size_of(entry.storage);
    bytes += part.bytes > 0 ? part.bytes
                            : data + (data / part.code.k * part.code.r) + (part.holders.size() * part.manifest_bytes);
  }
  return bytes;
}

std::set<std::string> holders_of(const Entry& entry) {
  std::set<std::string> holders;
  for (const Part& part : entry.parts) holders.insert(part.holders.begin(), part.holders.end());
  return holders;
}

std::size_t parity_of(const Entry& entry) {
  return entry.parts.empty() ? 0 : std::min(entry.parts.front().code.r, entry.parts.back().code.r);
}

std::size_t parity_of(std::span<const Entry> segments) {
  std::size_t least = Code::parity_max;
  for (const Entry& segment : segments) least = std::min(least, parity_of(segment));
  return least;
}

}  // namespace prorata
