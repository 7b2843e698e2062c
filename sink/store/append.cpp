#include "sink/store/append.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/append_vote.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/store/merge.hpp"
#include "sink/store/pieces.hpp"
#include "sink/store/segment_writer.hpp"

namespace prorata {
namespace {

using CommitPoll = Poll<CommitRequest, CommitReply>;

// Beyond this many segments, an append first merges small ones, since the agents do so only in a pause.
constexpr std::size_t segments_tolerated = 16;

// The Commit of an append. It offers the upload for the place after the last row, until the vote chooses it.
class Candidate {
 public:
  Candidate(Session& session, Stored stored)
      : session_(session), before_(std::move(stored)), random_(session.new_seed()) {}

  // The rows before the append, as of the latest look.
  [[nodiscard]] Stored& before() { return before_; }

  Task<void> find_end(Lookup lookup) {
    const LookupResult found = co_await find_matrix(session_, before_.front().name, lookup);
    if (found.front().version < before_.front().version) co_return;
    require_same_version(before_.front(), found.front());
    before_.rows = std::max(before_.rows, found.segments.back().entry.range().end());
    before_.info.can_lose = before_.rows == 0 ? before_.info.can_lose : found.info.can_lose;
    for (const FoundSegment& segment : found.segments) before_.learn(segment.entry);
  }

  Task<std::optional<int>> commit(CommitCoordinator& filled, Entry& entry) {
    const Spawned keeping(session_, filled.keep_open());
    entry.parts = filled.parts();
    session_.checkpoint();
    session_.activity = {.phase = "committing"};
    const Instant deadline = session_.now() + timing::append_contest_max;
    for (Duration pause = timing::append_pause_min;; pause = std::min(2 * pause, timing::append_pause_max)) {
      const Entry& last = before_.segments.back();
      entry.first_row = last.range().end();
      entry.electors = voters_of(last, session_.settings());
      entry.revision = session_.new_stamp();
      const Verdict verdict = co_await offer(entry);
      if (verdict == Verdict::chosen) break;
      if (verdict == Verdict::upload_lost) co_return std::nullopt;
      if (session_.now() >= deadline) fail(entry, "other appends kept taking its place, or an unfinished one holds it");
      co_await session_.sleep(from_seconds(random_.uniform() * to_seconds(pause)));
      co_await find_end(Lookup::quick);
    }
    filled.release();
    std::optional<int> can_lose;
    try {
      can_lose = co_await publish(session_, entry);
    } catch (const ClusterError&) {
      can_lose.reset();
    }
    if (can_lose.value_or(-1) < 0) fail_unsure(entry);
    co_return can_lose;
  }

 private:
  enum class Verdict : std::uint8_t { chosen, outvoted, upload_lost };

  Task<Verdict> offer(const Entry& entry) {
    const Replies votes = co_await ask(CommitRequest::Phase::prepare, entry);
    // An offer may be chosen without all its holders, but another upload gives it its full parity from the start.
    const bool is_whole = std::ranges::all_of(holders_of(entry), [&](const std::string& holder) {
      return votes.contains(holder) && votes.at(holder).has_upload;
    });
    if (is_whole && fate_of(entry, votes) == Fate::chosen) co_return Verdict::chosen;
    // Holders that settle the vote without this sink may still choose it, until enough of them have withdrawn.
    for (const Instant deadline = session_.now() + timing::append_doubt_max; session_.now() < deadline;) {
      const Replies replies = co_await ask(CommitRequest::Phase::withdraw, entry);
      const auto has_committed = [&](const auto& named) {
        return named.second.current && named.second.current->entry.rank() == entry.rank();
      };
      if (std::ranges::any_of(replies, has_committed)) co_return Verdict::chosen;
      // A holder whose upload is still open has neither committed this offer nor been asked to settle it.
      Replies withdrawn = replies;
      std::erase_if(withdrawn, [](const auto& named) { return !named.second.has_upload || named.second.has_prepared; });
      if (fate_of(entry, withdrawn) == Fate::lost) co_return prospect_of(entry, withdrawn);
      co_await session_.sleep(timing::job_tick);
    }
    fail_unsure(entry);
  }

  // Whether the holders that still have the upload could choose it, if all of them agreed.
  [[nodiscard]] Verdict prospect_of(const Entry& entry, Replies able) const {
    if (!refusal_.empty()) fail(entry, refusal_);
    if (able.size() < holders_of(entry).size()) return Verdict::upload_lost;
    for (auto& [name, reply] : able) reply.has_prepared = true;
    if (fate_of(entry, able) == Fate::chosen) return Verdict::outvoted;
    // The voters may be those of an earlier end of the matrix.
    const auto knows_more = [&](const auto& named) {
      return named.second.current && named.second.current->entry.range().end() > entry.first_row;
    };
    if (std::ranges::any_of(able, knows_more)) return Verdict::outvoted;
    fail(entry,
         fmt::format(
             "most of {} must take part, and all of them if some have restarted without a state directory; "
             "bring them back, run 'prorata rebalance' if some of them store nothing now, or put the matrix again",
             join(entry.electors)));
  }

  Task<Replies> ask(CommitRequest::Phase phase, const Entry& entry) {
    CommitPoll poll(session_, {.request = {}, .phase = phase, .entry = entry});
    const Instant deadline = session_.now() + timing::busy_max;
    try {
      for (const std::string& holder : holders_of(entry)) {
        const NodeId node = session_.find(holder).value_or(0);  // always found: the upload went to this holder
        while (!poll.answers()[node] && !session_.is_lost(node, poll.request()) && session_.now() < deadline)
          co_await poll.next();
      }
    } catch (const ClusterError& error) {
      refusal_ = error.what();
    }
    co_return replies_by_name(session_, poll.answers());
  }

  [[noreturn]] static void fail(const Entry& entry, const std::string& why) {
    throw ClusterError(fmt::format("nothing was appended to {}: {}", quote(entry.name), why));
  }

  [[noreturn]] static void fail_unsure(const Entry& entry) {
    const char* noun = entry.orientation.is_by_columns ? "column" : "row";
    throw ClusterError(
        fmt::format("too many agents were lost, so this client cannot be sure whether it appended {} to {}, from {} "
                    "{} on (counting from 0); once they are back and 'prorata ls' shows a steady size, look there "
                    "before you append again",
                    format_count(entry.rows, noun), quote(entry.name), noun, entry.first_row));
  }

  Session& session_;
  Stored before_;
  Random random_;
  std::string refusal_;
};

Task<void> limit_segments(Session& session, Stored& stored) {
  if (stored.segments.size() <= segments_tolerated) co_return;
  const std::size_t chunk_bytes = session.settings().chunk_bytes;
  const MergePolicy policy =
      stored.segments.size() < limits::segments / 2 ? merging_in_appends(chunk_bytes) : merging_at_rest(chunk_bytes);
  try {
    co_await merge_once(session, stored, policy);
  } catch (const ClusterError&) {
    if (stored.segments.size() >= limits::segments) throw;
  }
  if (stored.segments.size() < limits::segments) co_return;
  throw InputError(fmt::format("{} has {} segments, which are too large to merge; put it again",
                               quote(stored.front().name), limits::segments));
}

}  // namespace

Task<std::shared_ptr<Stored>> append(Session& session, Stored& stored, NextPiece next, std::size_t length) {
  const MatrixInfo info = stored.info;
  const MatrixView shape{.precision = info.precision,
                         .rows = info.rows,
                         .columns = info.columns,
                         .storage = info.storage,
                         .is_complex = info.is_complex};
  const PieceForm form{.model = describe({.values = shape, .name = quote(info.name)}, info.axis),
                       .axis = info.axis,
                       .width = info.axis == 0 ? info.columns : info.rows,
                       .is_complex = info.is_complex};
  if (form.width == 0)
    throw InputError(fmt::format("{}, and grows along its axis {}, so nothing can be appended; put it again",
                                 form.model, info.axis));
  Candidate candidate(session, stored);
  Stored& before = candidate.before();
  co_await candidate.find_end(Lookup::quick);
  co_await limit_segments(session, before);

  Entry entry = like(before.front());
  entry.first_row = before.rows;
  entry.electors = voters_of(before.segments.back(), session.settings());
  entry.tolerate = std::max(entry.tolerate, session.settings().tolerate);
  SegmentWriter writer(session, entry, length);
  for (PieceSource source(session, std::move(next));;) {
    const std::optional<MatrixPiece> piece = co_await source.next();
    if (!piece) break;
    form.require_of(*piece);
    co_await writer.add(*piece);
  }
  if (writer.rows() == 0) {
    before.info = info_of(before.segments, before.info.can_lose);
    before.warnings.clear();
    before.caveats.clear();
    co_return std::make_shared<Stored>(before);
  }
  const Commit commit = [&](CommitCoordinator& filled, Entry& offered) { return candidate.commit(filled, offered); };
  NewSegment written = co_await writer.finish(commit);
  co_return handle_on(std::move(written), &before);
}

}  // namespace prorata
