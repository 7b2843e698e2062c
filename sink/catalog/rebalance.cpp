#include "sink/catalog/rebalance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "compute/placement/replan.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/append_vote.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/lasting_shares.hpp"
#include "sink/catalog/segment_sources.hpp"
#include "sink/runtime/poll.hpp"

namespace prorata {
namespace {

// The thresholds of has_drifted(), set above the 10% or so by which measured shares wander.
constexpr double overload_max = 1.3;   // a holder's old share, divided by its new one
constexpr double misplaced_max = 0.1;  // the fraction of all work that is on the wrong holder

// A smaller speed-up of a product comes only from rounding to whole blocks.
constexpr double gain_min = 1.01;

// How often a repair, a merge or a put may replace a segment under one rebalancing before that counts as a failure.
constexpr std::size_t races_max = 64;

// The claim in `assignment` of each named holder, or 0 for a holder that is not in it.
std::vector<double> claims_of(const Session& session, const Assignment& assignment,
                              std::span<const std::string> holders) {
  std::vector<double> claims;
  for (const std::string& name : holders) {
    const std::optional<HolderId> holder = assignment.holder_at(session.find(name));
    claims.push_back(holder ? assignment.offers[*holder].claim : 0);
  }
  return claims;
}

// The assignment with each claim replaced by the fraction of the data blocks that its agent holds.
Assignment as_laid_out(Assignment assignment, const Layout& layout) {
  for (Offer& offer : assignment.offers) offer.claim = 0;
  for (std::size_t index = 0; index < layout.data_count(); ++index)
    ++assignment.offers[layout.holder_of[layout.data_block(index)]].claim;
  assignment.normalise();
  return assignment;
}

class Relayout {
 public:
  Relayout(Session& session, FoundSegment found, std::size_t tolerate, std::optional<Headroom> headroom)
      : session_(session), found_(std::move(found)), tolerate_(tolerate), headroom_(headroom), coordinator_(session) {}

  // Returns nullopt after a failure that another attempt may avoid.
  Task<std::optional<Rebalanced>> run(Motive motive, std::set<NodeId>& excluded) {
    Entry entry = found_.entry;
    Rebalanced done;
    if (entry.parts.empty()) {
      co_await renew_voters_of_empty_matrix();
      co_return done;
    }
    sources_ = co_await load_sources(session_, found_);
    entry.tolerate = tolerate_;
    // Headroom is for a product, which may be far larger than the matrix.
    const LastingRequest request{excluded, headroom_ ? std::optional(entry.rows) : std::nullopt};
    Assignment assignment = co_await agree_on_lasting_shares(session_, entry, request);
    if (assignment.nodes.empty()) co_return std::nullopt;
    agents_ = assignment.nodes.size();
    for (const NodeId node : assignment.not_storing) leaving_.insert(session_.settings().nodes[node].name);

    bool is_worthwhile = false;
    for (std::size_t part = 0; part < sources_.parts.size(); ++part) {
      const SourcePart& source = sources_.parts[part];
      const std::optional<Headroom> headroom = headroom_ && headroom_->part == part ? headroom_ : std::nullopt;
      Move move =
          plan_move(session_, source, sources_.metadata[part], assignment, tolerate_, sources_.parts.size(), headroom);
      const bool is_better = improves(part, move.manifest.layout, assignment, motive);
      is_worthwhile = is_worthwhile || (headroom_ ? headroom && move.blocks_moved > 0 : is_better);
      done.blocks += move.manifest.layout.blocks();
      done.blocks_moved += move.blocks_moved;
      done.bytes_moved += move.bytes_moved;
      done.blocks_rebuilt += source.surviving.data_lost();
      const Assignment holders = headroom ? as_laid_out(assignment, move.manifest.layout) : assignment;
      coordinator_.add(std::move(move.manifest), holders, source);
    }
    const std::vector<std::string> voters = voters_of(found_.entry, session_.settings());
    entry.parts = coordinator_.parts();
    entry.voters = next_voters(voters, leaving_, holders_of(entry), tolerate_);
    if (!is_worthwhile && entry.voters == voters) co_return unmoved(assignment);

    const bool is_filled = co_await coordinator_.fill("moving blocks");
    entry.revision = session_.new_stamp();
    entry.electors.clear();
    entry.was_rebuilt = entry.was_rebuilt || (done.blocks_rebuilt > 0 && !entry.is_rebuilt_exactly());
    std::optional<int> can_lose;
    if (is_filled) can_lose = co_await coordinator_.commit(entry);
    excluded.merge(coordinator_.refusers(Refusal::Reason::no_disk));
    if (can_lose.value_or(-1) < 0) co_return std::nullopt;
    found_ = {.entry = std::move(entry), .can_lose = can_lose.value_or(-1)};
    done.warnings = std::move(assignment.warnings);
    co_return done;
  }

  [[nodiscard]] const FoundSegment& segment() const { return found_; }  // the new one, after a move
  [[nodiscard]] std::string losses() const { return coordinator_.losses(); }

 private:
  Task<void> renew_voters_of_empty_matrix() {
    Poll<Probe, Status> poll(session_, {});
    co_await poll.hear_all(timing::poll_patience);
    std::set<std::string> storing;
    for (NodeId node = 0; node < session_.size(); ++node) {
      if (const std::optional<Status>& status = poll.answers()[node])
        (status->storing == Storing::yes ? storing : leaving_).insert(session_.settings().nodes[node].name);
    }
    const std::vector<std::string> voters = voters_of(found_.entry, session_.settings());
    Entry entry = found_.entry;
    entry.voters = next_voters(voters, leaving_, storing, tolerate_);
    if (entry.voters == voters) co_return;
    entry.revision = session_.new_stamp();
    co_await publish(session_, entry);
    found_.entry = std::move(entry);
  }

  // Whether `layout` is worth moving blocks for. Throws ClusterError if it would make the matrix less safe.
  [[nodiscard]] bool improves(std::size_t index, const Layout& layout, const Assignment& assignment,
                              Motive motive) const {
    const Part& part = found_.entry.parts[index];
    const SurvivingBlocks& old = sources_.parts[index].surviving;
    std::size_t spare = Code::parity_max;  // a matrix is as safe as the weaker of its parts
    for (const SourcePart& source : sources_.parts)
      spare = std::min(spare, static_cast<std::size_t>(source.surviving.can_lose()));
    if (layout.code.r > spare) return true;
    if (std::ranges::any_of(part.holders, [&](const std::string& holder) { return leaving_.contains(holder); })) {
      if (layout.code.r >= std::min(tolerate_, parity_to_keep(found_.entry, agents_))) return true;
      throw ClusterError(
          fmt::format("{} stays on agents that are to store nothing, since the others lack the memory to keep its "
                      "parity; add nodes, or raise their 'memory'",
                      quote(found_.entry.name)));
    }
    // Absent holders drop their blocks of a replaced layout when they return, so replacing it must gain parity.
    if (spare < old.layout.code.r || layout.code.r < std::min(spare, tolerate_)) {
      throw ClusterError(fmt::format(
          "{} would gain no parity on the {} that can take it; bring back or add nodes, or raise their 'memory'",
          quote(found_.entry.name), format_count(layout.holders, "agent")));
    }
    // A small segment may have a holder without blocks, whose loss costs no parity, but would ask for repair for ever.
    const auto is_absent = [&](const std::string& holder) {
      return stripes_of(session_, found_, holder, index).empty();
    };
    if (std::ranges::any_of(part.holders, is_absent)) return true;
    const std::vector<double> claims = claims_of(session_, assignment, part.holders);
    const bool has_same_holders = layout.holders == part.holders.size() && std::ranges::count(claims, 0.0) == 0;
    if (motive == Motive::maintenance && has_same_holders && !has_drifted(part.shares, claims)) return false;
    return layout.code.r < spare ||
           imbalance_of(old.layout, claims) > gain_min * imbalance_of(layout, assignment.claims());
  }

  [[nodiscard]] Rebalanced unmoved(const Assignment& assignment) const {
    Rebalanced done{.matrix = {}, .warnings = assignment.warnings};
    for (const SourcePart& source : sources_.parts) done.blocks += source.surviving.layout.blocks();
    return done;
  }

  Session& session_;
  FoundSegment found_;
  std::size_t tolerate_;
  std::optional<Headroom> headroom_;
  SegmentSources sources_;
  std::set<std::string> leaving_;  // nodes that take no stored blocks
  std::size_t agents_ = 0;         // that may hold the new layout, whether or not they have room
  CommitCoordinator coordinator_;
};

void add_to(Rebalanced& total, const Rebalanced& done) {
  total.blocks += done.blocks;
  total.blocks_moved += done.blocks_moved;
  total.bytes_moved += done.bytes_moved;
  total.blocks_rebuilt += done.blocks_rebuilt;
  for (const std::string& warning : done.warnings) {
    if (std::ranges::count(total.warnings, warning) == 0) total.warnings.push_back(warning);
  }
}

// Goes through the segments. One that cannot move does not keep the others from it, and its error is thrown at the end.
Task<Rebalanced> lay_out_again(Session& session, std::string name, std::size_t tolerate, Motive motive,
                               std::optional<Headroom> headroom) {
  LookupResult found = co_await find_matrix(session, name, Lookup::thorough);
  Rebalanced total{.matrix = found.info, .warnings = {}};
  std::set<NodeId> excluded;
  std::exception_ptr failure;
  for (std::size_t index = 0, failures = 0, races = 0; index < found.segments.size();) {
    const FoundSegment tried = found.segments[index];
    Relayout relayout(session, tried, tolerate, headroom);
    std::optional<Rebalanced> done;
    std::exception_ptr error;
    try {
      done = co_await relayout.run(motive, excluded);
    } catch (const ClusterError&) {
      error = std::current_exception();
    }
    if (done) {
      add_to(total, *done);
      found.segments[index++] = relayout.segment();
      continue;
    }
    found = co_await find_matrix(session, name, Lookup::thorough);
    index = found.index_at(tried.entry.first_row);
    if (found.outdates(tried) && ++races <= races_max) continue;
    if (error) {
      failure = error;
      ++index;
    } else if (++failures == CommitCoordinator::attempts_max) {
      throw ClusterError(fmt::format("{} could not be laid out again, and stays as it was; at the last attempt:{}",
                                     quote(name), relayout.losses()));
    }
  }
  if (failure) std::rethrow_exception(failure);
  const int can_lose = std::ranges::min(found.segments, {}, &FoundSegment::can_lose).can_lose;
  total.matrix = info_of(found.entries(), can_lose);
  co_return total;
}

}  // namespace

Task<Rebalanced> rebalance(Session& session, std::string name, std::size_t tolerate, Motive motive) {
  return lay_out_again(session, std::move(name), tolerate, motive, std::nullopt);
}

Task<Rebalanced> make_room(Session& session, std::string name, std::size_t tolerate, Headroom headroom) {
  return lay_out_again(session, std::move(name), tolerate, Motive::asked, headroom);
}

std::size_t parity_to_keep(const Entry& entry, std::size_t agents) { return std::min(parity_of(entry), agents - 1); }

bool has_drifted(std::span<const double> then, std::span<const double> now) {
  double misplaced = 0;
  for (HolderId holder = 0; holder < then.size(); ++holder) {
    if (then[holder] > overload_max * now[holder]) return true;
    misplaced += std::max(then[holder] - now[holder], 0.0);
  }
  return misplaced > misplaced_max;
}

Move plan_move(const Session& session, const SourcePart& source, const MatrixMetadata& metadata, Assignment& assignment,
               std::size_t tolerate, std::size_t parts, std::optional<Headroom> headroom) {
  Move move{.manifest = {.layout = source.surviving.layout, .metadata = metadata}};
  // Rebuilt integers are rounded back to what they were. Rounding to any other narrow type may double the error.
  const Storage storage = metadata.packing.storage;
  const double rounding = storage == parity_storage(storage, metadata.precision) ? 1 : 2;
  if (!is_integer(storage))
    move.manifest.metadata.noise = std::hypot(metadata.noise, rounding * source.surviving.rebuilding_noise());
  // Reserve for the largest new manifest: that of plain copies. A HolderId takes one byte, or two from 128 holders on.
  const Layout& old = source.surviving.layout;
  const std::size_t more_blocks = minus_or_zero((old.data_count() + Code::data_max) * (1 + tolerate), old.blocks());
  const std::size_t reserved = encode_manifest(move.manifest).size() + 64 +
                               (assignment.nodes.size() < 128 ? more_blocks : old.blocks() + (2 * more_blocks));
  assignment.drop_full_agents(reserved * parts, 1);
  std::vector<Offer> offers = assignment.offers;
  for (Offer& offer : offers) {
    // An agent's working reserve is 1/8 of its budget, so at least room / 7. What the relayout needs beyond that to
    // read blocks comes out of the room.
    const std::size_t working = minus_or_zero(source.working_bytes() * parts, offer.room / 7);
    offer.room = minus_or_zero(minus_or_zero(offer.room, working) / parts, reserved);
  }
  ByHolder<std::optional<HolderId>> successor(source.holders.size());
  std::ranges::transform(source.holders, successor.begin(),
                         [&](const std::string& name) { return assignment.holder_at(session.find(name)); });

  std::vector<std::size_t> blocks_max;
  for (HolderId offer = 0; headroom && offer < offers.size(); ++offer) {
    const std::optional<HolderId> holder = successor.find(offer);
    const std::size_t if_empty =
        assignment.offers[offer].room + (holder ? source.formats().bytes_of(old.blocks_of(*holder)) : 0);
    blocks_max.push_back(minus_or_zero(if_empty, headroom->fixed + reserved) /
                         (source.formats().parity.bytes() + headroom->per_block));
  }

  std::optional<Replan> plan = replan({.old = source.surviving,
                                       .successor = successor,
                                       .row_bytes = row_bytes_of(storage, metadata.precision, metadata.columns),
                                       .tolerate = tolerate,
                                       .blocks_max = blocks_max},
                                      offers);
  if (!plan) {
    throw ClusterError(
        "the agents' memory is too full for blocks to move, and the matrix stays as it was; raise the nodes' 'memory', "
        "add nodes or remove stored matrices");
  }
  assignment.warn_if_fragile(plan->layout.code.r, tolerate);
  move.manifest.layout = std::move(plan->layout);
  move.blocks_moved = plan->moved;
  move.bytes_moved = plan->moved_bytes;
  return move;
}

}  // namespace prorata
