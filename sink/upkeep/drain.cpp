#include "sink/upkeep/drain.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/runtime/report.hpp"
#include "sink/runtime/spawned.hpp"
#include "sink/upkeep/drain_plan.hpp"

namespace prorata {
namespace {

// A matrix comes up again only if it has gained a segment on the node meanwhile, or has further voters to drop.
constexpr std::size_t drain_passes_max = 16;

class Drainer {
 public:
  Drainer(Session& session, std::string name)
      : session_(session), name_(std::move(name)), node_(session.node_called(name_)) {}
  Drainer(const Drainer&) = delete;
  Drainer& operator=(const Drainer&) = delete;
  ~Drainer() {
    if (is_unfinished_) session_.send(node_, Drain{session_.new_stamp(), name_, Drain::Phase::cancel});
  }

  Task<Drained> run() {
    session_.activity = {.phase = "planning"};
    Poll<Probe, Status> poll(session_, {});
    co_await poll.hear_all(timing::poll_patience);
    poll.require_an_answer();
    require_sole_drain(poll.answers());
    const std::vector<LookupResult> matrices = co_await find_concerned();
    co_await require_room_for_drain(session_, node_, poll.answers(), matrices);

    is_unfinished_ = true;
    {
      const Spawned renewing(session_, renew_lease());
      co_await move_all();
      co_await tell(Drain::Phase::finish);
    }
    is_unfinished_ = false;
    co_await move_all();  // finds nothing, unless this sink was suspended for longer than the lease
    for (const auto& [name, matrix] : moved_) done_.matrices.push_back(matrix);
    co_return done_;
  }

 private:
  // Two drains at once would each count on the other's node for room.
  void require_sole_drain(const Statuses& statuses) const {
    if (!statuses[node_]) {
      throw ClusterError(
          fmt::format("{} cannot be drained, since it does not answer; the other agents rebuild its blocks from parity "
                      "after 'repair_after', or at once with 'prorata rebalance':{}",
                      quote(name_), session_.describe(node_, session_.trouble_of(node_))));
    }
    for (NodeId node = 0; node < statuses.size(); ++node) {
      const std::optional<Status>& status = statuses[node];
      if (node == node_ || !status || status->storing != Storing::draining) continue;
      throw ClusterError(fmt::format("{} is being drained; drain {} when that has finished",
                                     quote(session_.settings().nodes[node].name), quote(name_)));
    }
  }

  // Returns the node's status.
  Task<Status> tell(Drain::Phase phase) {
    Poll<Drain, Status> poll(session_, {.request = {}, .node = name_, .phase = phase});
    co_await poll.hear_all(timing::poll_patience);
    const std::optional<Status>& status = poll.answers()[node_];
    while (!status && !session_.is_lost(node_, poll.request())) co_await poll.next();
    require_sole_drain(poll.answers());
    co_return status.value_or(Status{});
  }

  Task<void> renew_lease() {
    for (;;) {
      co_await session_.sleep(timing::drain_lease / 10);
      session_.send(node_, Drain{session_.new_stamp(), name_, Drain::Phase::begin});
    }
  }

  // The matrices of which the node holds blocks, or on whose appends it votes.
  Task<std::vector<LookupResult>> find_concerned() {
    Poll<List, Listing> poll(session_, {});
    co_await poll.hear_all(timing::poll_patience);
    while (!poll.answers()[node_] && !session_.is_lost(node_, poll.request())) co_await poll.next();
    poll.require_an_answer();
    const auto is_concerned = [&](const FoundSegment& segment) {
      return holders_of(segment.entry).contains(name_) || std::ranges::count(segment.entry.voters, name_) > 0;
    };
    std::vector<LookupResult> matrices;
    for (auto& [name, found] : results_in(poll.answers())) {
      if (std::ranges::any_of(found.segments, is_concerned)) matrices.push_back(std::move(found));
    }
    co_return matrices;
  }

  Task<void> move_all() {
    Instant last_active = session_.now();
    for (std::size_t pass = 0; pass < drain_passes_max;) {
      // This is asked first, since an upload that ends becomes a matrix with blocks on the node.
      const Status status = co_await tell(Drain::Phase::begin);
      const std::vector<LookupResult> matrices = co_await find_concerned();
      if (matrices.empty() && !status.has_uploads && !status.has_prepared) co_return;
      for (const LookupResult& found : matrices) co_await move(found);
      if (!matrices.empty() || status.has_uploads) last_active = session_.now();
      if (session_.now() - last_active > timing::drain_doubt_max) fail_in_doubt();
      if (matrices.empty()) {
        session_.activity = {.phase = "waiting for uploads to the node"};
        co_await session_.sleep(timing::job_tick);
      } else {
        ++pass;
      }
    }
    throw ClusterError(fmt::format(
        "blocks keep coming back to {}; check that all clients and agents have the same cluster file", quote(name_)));
  }

  [[noreturn]] void fail_in_doubt() const {
    throw ClusterError(
        fmt::format("{} is not drained, and not safe to stop: it holds blocks of a write whose client was lost, and "
                    "which the holders cannot settle while some are absent; bring those back, and drain it again",
                    quote(name_)));
  }

  Task<void> move(const LookupResult& found) {
    const std::string& name = found.info.name;
    try {
      const Rebalanced done = co_await rebalance(session_, name, tolerance_in_drain(session_, found));
      moved_[name] = done.matrix;
      done_.bytes_moved += done.bytes_moved;
      for (const std::string& warning : done.warnings) add_new({quote(name) + ": " + warning}, done_.warnings);
    } catch (const NotFound&) {
      moved_.erase(name);
    } catch (const ClusterError& error) {
      throw ClusterError(fmt::format("{} is not drained, and not safe to stop: {}", quote(name_), error.what()));
    }
  }

  Session& session_;
  std::string name_;
  NodeId node_;
  bool is_unfinished_ = false;
  std::map<std::string, MatrixInfo> moved_;
  Drained done_;
};

}  // namespace

Task<Drained> drain(Session& session, std::string node) {
  Drainer drainer(session, std::move(node));
  Drained done = co_await drainer.run();
  co_return done;
}

}  // namespace prorata
