#include "sink/summa/summa_collector.hpp"

#include <algorithm>

#include "sink/catalog/manifest_download.hpp"
#include "sink/multiply/collector.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
SummaCollector::SummaCollector(Session& session, JobPlan plan, SummaCheck& check)
    : session_(session),
      check_(check),
      job_(session, std::move(plan)),
      started_(session.now()),
      verdicts_(job_.holders().layout.holders),
      seconds_(verdicts_.size()) {}

Task<bool> SummaCollector::run() {
  std::optional<Instant> enough_at;
  for (Instant last_possible = session_.now(); session_.now() - last_possible < timing::holder_return_wait;) {
    co_await exchange();
    double fraction = 0;
    for (HolderId holder = 0; holder < verdicts_.size(); ++holder) {
      fraction += job_.fraction_done(holder) / real(verdicts_.size());
      judge(holder);
    }
    session_.activity = {.phase = "computing", .fraction = fraction};
    SurvivingBlocks surviving = result().surviving;
    if (surviving.can_lose() >= 0) {
      enough_at = enough_at.value_or(session_.now());
      if (is_any_worth_waiting_for(*enough_at)) {
        last_possible = session_.now();
        continue;
      }
      examinations_.clear();
      co_return true;
    }
    for (BlockId block = 0; block < surviving.held.size(); ++block)
      surviving.held[block] = surviving.held[block] || (may_yet_pass(surviving.layout.holder_of[block]) &&
                                                        !job_.progress.damaged.contains(block));
    if (surviving.can_lose() >= 0) last_possible = session_.now();
  }
  co_return false;
}

Task<void> SummaCollector::keep_open() {
  for (;;) co_await exchange();
}

SourcePart SummaCollector::result() const {
  const Holders& holders = job_.holders();
  SourcePart source{.part = job_.id(),
                    .surviving = {.layout = holders.layout, .held = {}},
                    .holders = holders.names,
                    .precision = check_.precision(),
                    .depth = check_.columns()};
  for (BlockId block = 0; block < holders.layout.blocks(); ++block) source.surviving.held.push_back(is_right(block));
  return source;
}

void SummaCollector::add_to(Report& report) const {
  const Holders& holders = job_.holders();
  for (BlockId block = 0; block < holders.layout.blocks(); ++block) {
    const HolderId holder = holders.layout.holder_of[block];
    const std::size_t rows = holders.layout.rows_of(block).count;
    if (const std::optional<NodeId>& node = holders.nodes[holder]; node && is_right(block)) {
      report.agents[*node].rows_computed += rows;
      report.agents[*node].seconds = seconds_[holder];
    } else if (!holders.layout.is_parity(block)) {
      report.rows_rebuilt += rows;
    }
  }
  for (HolderId holder = 0; holder < verdicts_.size(); ++holder) {
    if (verdicts_[holder] == Verdict::wrong) note_faulty(report, holders.names[holder]);
  }
}

std::size_t SummaCollector::holders_passed() const {
  return static_cast<std::size_t>(std::ranges::count(verdicts_, Verdict::right));
}

void SummaCollector::close_unfinished() {
  for (HolderId holder = 0; holder < verdicts_.size(); ++holder) {
    const std::optional<NodeId>& node = job_.holders().nodes[holder];
    if (node && !has_passed(holder)) session_.send(*node, Close{job_.id()});
  }
}

bool SummaCollector::has_seen_wrong_numbers() const { return std::ranges::count(verdicts_, Verdict::wrong) > 0; }

bool SummaCollector::has_lost_results() const { return std::ranges::count(verdicts_, Verdict::gone) > 0; }

Task<void> SummaCollector::exchange() {
  job_.refresh();
  job_.publish_due(OpenJob::Need::paces);
  const std::vector<NodeMessage> messages = co_await session_.wait_until(session_.now() + timing::progress_period);
  for (const NodeMessage& incoming : messages) job_.take(incoming);
  job_.refresh();
}

void SummaCollector::judge(HolderId holder) {
  if (has_passed(holder) && !job_.is_done(holder)) discard(holder);  // a recomputed result has not been checked
  if (verdicts_[holder] != Verdict::pending) return;
  if (job_.is_done(holder) && !examinations_.contains(holder))
    examinations_.try_emplace(holder, session_, examine(holder));
  if (const auto found = examinations_.find(holder); found != examinations_.end() && found->second.is_done()) {
    verdicts_[holder] = found->second.result();
    seconds_[holder] = job_.progress.elapsed;
  }
}

Task<SummaCollector::Verdict> SummaCollector::examine(HolderId holder) {
  const Layout& layout = job_.holders().layout;
  const std::size_t rows = layout.blocks_of(holder).size() * layout.block_rows;
  HeldObject wanted{.id = job_.id(),
                    .content = Content::summa_evidence,
                    .bytes = SummaEvidence::bytes_for(rows, check_.columns(), check_.precision()),
                    .hash = {},
                    .holders = {}};
  wanted.holders.push_back(job_.holders().names[holder]);
  std::string losses;
  const std::optional<Bytes> evidence = co_await download(session_, wanted, losses);
  if (!evidence) co_return Verdict::gone;
  co_return check_.accepts(layout, holder, *evidence, job_.progress.damaged) ? Verdict::right : Verdict::wrong;
}

bool SummaCollector::is_right(BlockId block) const {
  return has_passed(job_.holders().layout.holder_of[block]) && !job_.progress.damaged.contains(block);
}

bool SummaCollector::may_yet_pass(HolderId holder) const {
  return verdicts_[holder] == Verdict::pending && !job_.progress.paces[holder].lost;
}

// Rebuilding a holder's blocks costs traffic and rounding, so a holder that is nearly done gets a little longer.
bool SummaCollector::is_any_worth_waiting_for(Instant enough_at) const {
  const Duration waited = session_.now() - enough_at;
  for (HolderId holder = 0; holder < verdicts_.size(); ++holder) {
    const bool is_near = job_.fraction_done(holder) >= 0.8 && waited < timing::job_tick + ((enough_at - started_) / 5);
    if (may_yet_pass(holder) && (waited < timing::job_tick || is_near)) return true;
  }
  return false;
}

}  // namespace prorata
