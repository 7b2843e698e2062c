#include "sink/multiply/transposed_round.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/invariant.hpp"
#include "sink/runtime/report.hpp"
#include "sink/runtime/timing.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

constexpr std::size_t rounds_for_lateness = 3;  // a deeper round is opened only in place of a holder that cannot serve
constexpr double round_overhead = 2e-3;         // seconds, to move weights and open a job

void add_to(const Matrix& sum, const Matrix& term) {
  for (std::size_t i = 0; i < sum.rows * sum.columns; ++i) sum.elements<double>()[i] += term.elements<double>()[i];
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): a round opens the next, to a bounded depth
struct TransposedRound::Backup {
  Backup(TransposedRound& first, const Weights& weights, const TransposedPlan& plan, std::set<HolderId> avoided)
      : before{.matrix = copy_of(first.sum_.matrix.view()), .rows_rebuilt = first.sum_.rows_rebuilt},
        round(first.work_, weights, plan, std::move(avoided), first.history(), first.depth_ + 1),
        task(first.session_, round.run()) {}

  Sum before;  // all that this round does not cover
  TransposedRound round;
  Spawned<std::optional<Sum>> task;
};

TransposedRound::TransposedRound(TransposedWork& work, const Weights& weights, const TransposedPlan& plan,
                                 std::set<HolderId> avoided, PaceHistory history, std::size_t depth)
    : work_(work),
      session_(work.part.session()),
      layout_(work.part.layout()),
      avoided_(std::move(avoided)),
      depth_(depth),
      sum_{.matrix = zero_matrix(Precision::float64, work.part.metadata().columns, work.columns)},
      job_(session_, plan_job(weights, plan)),
      tracker_(layout_, std::move(history)),
      reassembly_({job_.piece_bytes(), bytes_of(sum_.matrix).size()}) {
  ByHolder<std::size_t> blocks(layout_.holders);
  for (const auto& [first, group] : owed_) blocks[group.holder] += group.weights.size();
  for (HolderId holder = 0; holder < blocks.size(); ++holder) tracker_.expect(holder, blocks[holder], 0);
}

TransposedRound::~TransposedRound() = default;

Task<std::optional<TransposedRound::Sum>> TransposedRound::run() {
  const std::size_t groups = owed_.size();
  for (Instant last_possible = session_.now(); !work_.is_doubtful && !work_.is_too_wide;) {
    if (owed_.empty()) {
      job_.note_rebuilt(blocks_rebuilt_);
      co_return sum_;
    }
    if (backup_ && backup_->task.is_done()) {
      const std::optional<Sum> rest = backup_->task.result();
      Sum whole = std::exchange(backup_, nullptr)->before;
      if (!rest) co_return std::nullopt;
      add_to(whole.matrix, rest->matrix);
      whole.rows_rebuilt += rest->rows_rebuilt;
      job_.note_rebuilt(blocks_rebuilt_);
      co_return whole;
    }
    note_troubles();
    job_.publish_due();
    if (backup_ || consider_backup()) {
      last_possible = session_.now();
    } else {
      probe_holders();
    }
    if (session_.now() - last_possible >= timing::holder_return_wait) break;
    if (depth_ == 0) session_.activity = {.phase = "computing", .fraction = 1 - (real(owed_.size()) / real(groups))};
    const Duration pause = from_seconds(std::max(1e-3, job_.progress.elapsed / 16));
    const std::vector<NodeMessage> messages = co_await session_.wait_until(session_.now() + pause);
    job_.refresh();
    for (const NodeMessage& incoming : messages) {
      if (const std::optional<HolderId> holder = job_.take(incoming))
        take(*holder, *incoming.as<Results>(), incoming.message.payload);
    }
  }
  co_return std::nullopt;
}

std::set<HolderId> TransposedRound::debtors() const {
  std::set<HolderId> holders;
  for (const auto& [first, group] : owed_) holders.insert(group.holder);
  return holders;
}

JobPlan TransposedRound::plan_job(const Weights& weights, const TransposedPlan& plan) {
  for (const auto& [block, own] : weights) {
    if (plan.planned[block] || layout_.is_parity(block)) continue;
    sum_.rows_rebuilt += layout_.rows_of(block).count;
    ++blocks_rebuilt_[layout_.holder_of[block]];
  }
  const Weights moved = move_weights(layout_, weights, plan.planned);
  const std::size_t row_bytes = work_.columns * size_of(work_.part.metadata().precision);
  JobPlan job{.holders = work_.part.holders(), .spec_for = {}, .piece_bytes = session_.settings().piece_bytes};
  ByHolder<TransposeSpec> specs;
  for (std::vector<std::vector<BlockId>>& groups :
       group_blocks(layout_, formats_of(layout_, work_.part.metadata()).data, moved)) {
    const HolderId holder(specs.size());
    std::size_t bytes = 0;
    for (const std::vector<BlockId>& blocks : groups) bytes += layout_.height_of(blocks) * row_bytes;
    std::byte* next = job.inputs.emplace_back(Bytes::allocate(bytes)).data();
    for (const std::vector<BlockId>& blocks : groups) {
      Group& group = owed_[blocks.front()] = {.holder = holder};
      for (const BlockId block : blocks)
        next = std::ranges::copy(bytes_of(group.weights[block] = moved.at(block)).span(), next).out;
    }
    if (groups.empty()) job.left_out.insert(holder);
    specs.push_back({work_.part.part().id, std::move(groups), bytes, work_.arithmetic});
  }
  job.spec_for = [specs = std::move(specs)](HolderId holder) { return specs[holder]; };
  return job;
}

void TransposedRound::take(HolderId holder, const Results& results, const Bytes& payload) {
  const TimeLedger::Scope stage(session_.times, TimedStage::checking);
  const auto place = [&](ObjectId first) {
    const auto group = owed_.find(BlockId(first));
    if (group == owed_.end() || group->second.holder != holder || job_.progress.arrived[group->first]) return Bytes();
    Matrix& received = group->second.received;
    if (!received.data) received = allocate_matrix(Precision::float64, sum_.matrix.rows, sum_.matrix.columns);
    return bytes_of(received);
  };
  try {
    reassembly_.accept(results.pieces, payload, place, [&](ObjectId first) { judge(BlockId(first)); });
  } catch (const Malformed&) {
    return;  // treated as lost, so the agent will send it again
  }
  if (results.is_final && !debtors().contains(holder)) job_.note_ended(holder, false);
}

void TransposedRound::judge(BlockId first) {
  const Group& group = owed_.at(first);
  const std::optional<TransposedCheck>& check = work_.part.known().transposed_check;
  const std::optional<NodeId>& node = job_.holders().nodes[group.holder];
  invariant(check && node);
  if (!check || !node) return;
  job_.progress.arrived[first] = true;
  tracker_.note_delivery(group.holder, group.weights.size(), job_.progress.elapsed);
  const Excess excess = check->excess(layout_, group.weights, group.received, work_.arithmetic);
  if (excess.over_possible > 1) {
    note_faulty(work_.report, job_.holders().names[group.holder]);
    work_.unusable[group.holder] = session_.describe(*node, "it returned wrong numbers");
    return;
  }
  work_.is_doubtful = work_.is_doubtful || (excess.over_usual > 1 && work_.arithmetic == Arithmetic::native);
  AgentReport& agent = work_.report.agents[*node];
  for (const auto& [block, weights] : group.weights) agent.rows_computed += layout_.rows_of(block).count;
  agent.seconds = std::max(agent.seconds, job_.progress.elapsed);
  add_to(sum_.matrix, group.received);
  const HolderId holder = group.holder;
  owed_.erase(first);
  if (!debtors().contains(holder)) last_paid_off_ = job_.progress.elapsed;
}

void TransposedRound::note_troubles() {
  job_.refresh();
  work_.damaged.insert(job_.progress.damaged.begin(), job_.progress.damaged.end());
  work_.is_too_wide = work_.is_too_wide || (work_.columns > 1 && !job_.refusers(Refusal::Reason::no_memory).empty());
  for (const auto& [first, group] : owed_) {
    if (job_.has_refused(group.holder)) work_.unusable.try_emplace(group.holder, job_.describe_loss(group.holder));
  }
}

// A holder outside this round is sent nothing, so it would count as lost for good after one unanswered message.
void TransposedRound::probe_holders() {
  if (session_.now() < probe_at_) return;
  probe_at_ = session_.now() + timing::question_period;
  for (const std::optional<NodeId>& node : job_.holders().nodes) {
    if (node) session_.send(*node, Probe{job_.id()});
  }
}

bool TransposedRound::is_hopeless(const Group& group) const {
  const auto is_damaged = [&](const auto& weighted) { return work_.damaged.contains(weighted.first); };
  return job_.progress.paces[group.holder].lost || work_.unusable.contains(group.holder) ||
         (!work_.damaged.empty() && std::ranges::any_of(group.weights, is_damaged));
}

// Opens a further round if it would end before any of the debtors. Returns false if the sums can come from nowhere.
bool TransposedRound::consider_backup() {
  Progress& progress = job_.progress;
  tracker_.estimate(progress.paces, progress.elapsed);
  std::map<HolderId, std::size_t> awaited;  // blocks
  for (const auto& [first, group] : owed_) {
    if (!is_hopeless(group)) awaited[group.holder] += group.weights.size();
  }
  double soonest = infinity;
  std::set<HolderId> avoided = avoided_;
  for (const auto& [holder, blocks] : awaited) {
    soonest = std::min(soonest, progress.expected_at(holder, blocks));
    avoided.insert(holder);
  }
  const double time_left = soonest - progress.elapsed - round_overhead;
  if (awaited.size() > layout_.code.r || (!awaited.empty() && depth_ >= rounds_for_lateness) || time_left <= 0)
    return true;
  if (depth_ >= rounds_for_lateness + layout_.holders) return false;

  Weights weights;
  for (const auto& [first, group] : owed_) weights.insert(group.weights.begin(), group.weights.end());
  const std::optional<TransposedPlan> plan =
      plan_transposed(layout_, weights, usable_for(work_, progress.paces), avoided);
  // A forecast may be wrong, so the round also waits for half the time that the next would take, as in the ski rental
  // problem.
  const bool has_waited = plan && (awaited.empty() || progress.elapsed - last_paid_off_ >= plan->seconds / 2);
  if (has_waited && plan->seconds < time_left)
    backup_ = std::make_unique<Backup>(*this, weights, *plan, std::move(avoided));
  return plan || !awaited.empty();
}

// NOLINTEND(misc-no-recursion)

Progress usable_for(const TransposedWork& work, ByHolder<Pace> paces) {
  const Session& session = work.part.session();
  for (HolderId holder = 0; holder < paces.size(); ++holder) {
    const std::optional<NodeId> node = session.find(work.part.part().holders[holder]);
    paces[holder].lost = !node || session.is_lost(*node) || work.unusable.contains(holder);
  }
  return {.arrived = {}, .paces = std::move(paces), .damaged = work.damaged};
}

std::string losses_of(const TransposedWork& work) {
  const Session& session = work.part.session();
  const Holders holders = work.part.holders();
  std::string text;
  for (HolderId holder = 0; holder < holders.nodes.size(); ++holder) {
    const std::optional<NodeId>& node = holders.nodes[holder];
    const auto is_its = [&](BlockId block) { return holders.layout.holder_of[block] == holder; };
    if (!node) {
      text += fmt::format("\n  {}: it is not in the cluster file", holders.names[holder]);
    } else if (work.unusable.contains(holder)) {
      text += work.unusable.at(holder);
    } else if (session.is_lost(*node)) {
      text += session.describe(*node, session.trouble_of(*node));
    } else if (std::ranges::any_of(work.damaged, is_its)) {
      text += session.describe(*node, "it holds damaged blocks");
    }
  }
  return text;
}

}  // namespace prorata
