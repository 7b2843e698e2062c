#include "sink/multiply/collector.hpp"

#include <algorithm>

#include "wire/codec.hpp"

namespace prorata {
namespace {

// The least time between receipts that nobody is waiting for, since each one wakes three threads on an agent.
double receipt_gap(double elapsed) { return std::max(1e-3, elapsed / 32); }

}  // namespace

Collector::Collector(Session& session, OpenJob& job, Decoder& decoder, PaceHistory history)
    : session_(session),
      job_(job),
      decoder_(decoder),
      layout_(job.holders().layout),
      chunking_(Chunking::of_results(job.piece_bytes(), layout_, decoder.row_bytes())),
      reassembly_(chunking_),
      tracker_(layout_, std::move(history)),
      holders_(layout_.holders, {.told = {}, .last_result = session.now()}),
      counted_(layout_.blocks()),
      started_(session.now()) {}

Task<Outcome> Collector::run(Duration patience, const bool* are_others_idle) {
  Instant last_possible = session_.now();
  Instant last_in_company = session_.now();
  job_.refresh();
  while (!decoder_.is_complete()) {
    session_.activity = {.phase = "computing", .fraction = real(decoder_.rows_decoded()) / real(layout_.rows)};
    co_await exchange();
    if (are_others_idle == nullptr || !*are_others_idle) last_in_company = session_.now();
    if (is_late(last_in_company) && is_far_from_done()) co_return Outcome::abandoned;
    if (can_complete(layout_, job_.progress)) {
      last_possible = session_.now();
    } else if (session_.now() - last_possible >= patience || !can_complete(layout_, job_.progress_at_best())) {
      co_return Outcome::lost_blocks;
    }
  }
  const Outcome outcome = co_await check();
  if (outcome == Outcome::checked) job_.note_rebuilt(decoder_.blocks_rebuilt());
  co_return outcome;
}

void Collector::add_to(Report& report) const {
  report.rows_rebuilt += decoder_.rows_rebuilt();
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    const std::optional<NodeId>& node = job_.holders().nodes[holder];
    if (!node) continue;
    report.agents[*node].rows_computed += holders_[holder].rows;
    report.agents[*node].seconds += to_seconds(holders_[holder].last_result - started_);
  }
  if (verdict_.faulty) {
    note_faulty(report, job_.holders().names[*verdict_.faulty]);
  } else if (verdict_.is_mended) {
    report.warnings.emplace_back(
        "an agent returned slightly wrong numbers, which were replaced from parity; the check cannot tell which");
  }
}

// Whether this group lags one that finished at `last_in_company`. A batch shows no progress until it ends, so the group
// gets a grace of a tenth of the elapsed time, which ends early once each of its holders has delivered recently.
bool Collector::is_late(Instant last_in_company) const {
  const Duration grace = (last_in_company - started_) / 10;
  bool is_awaited = false;
  for (HolderId holder = 0; holder < holders_.size(); ++holder)
    is_awaited |= !job_.progress.paces[holder].lost && holders_[holder].last_result < last_in_company - grace;
  return session_.now() - last_in_company > (is_awaited ? grace : Duration{});
}

// Starting over costs an agreement, an upload and the running batches, so it pays only for a long job with much left.
bool Collector::is_far_from_done() const {
  const double elapsed = job_.progress.elapsed;
  const double done = real(decoder_.blocks_in_use()) / real(layout_.stripes() * layout_.code.k);
  return done < 0.7 && elapsed > 0.5;
}

Task<void> Collector::exchange() {
  const Instant wake_at = publish_receipts();
  const std::vector<NodeMessage> messages = co_await session_.wait_until(wake_at);
  job_.refresh();
  for (const NodeMessage& incoming : messages) {
    if (const std::optional<HolderId> holder = job_.take(incoming)) {
      take(*holder, *incoming.as<Results>(), incoming.message.payload);
    }
    if (const std::optional<HolderId> holder = job_.holders().nodes.find(incoming.node)) tracker_.note_idle(*holder);
  }
  job_.progress.arrived = decoder_.arrived();
  job_.refresh();
}

Task<Outcome> Collector::check() {
  const Excess excess = decoder_.excess();
  if (excess.over_usual <= 1) co_return Outcome::checked;
  if (excess.over_possible <= 1 && decoder_.arithmetic() == Arithmetic::native) co_return Outcome::doubtful;
  const Outcome outcome = co_await audit();
  co_return outcome;
}

Task<Outcome> Collector::audit() {
  session_.activity = {.phase = "looking for a faulty agent"};
  decoder_.begin_audit();
  reassembly_.forget_incomplete();
  job_.progress.wanted = Wanted::all;
  const auto count_missing = [&](bool lost) {
    std::size_t missing = 0;
    for (BlockId block = 0; block < layout_.blocks(); ++block) {
      const bool is_lost = job_.progress.paces[layout_.holder_of[block]].lost || job_.progress.damaged.contains(block);
      if (decoder_.wants(block) && is_lost == lost) ++missing;
    }
    return missing;
  };
  while (count_missing(false) > 0) co_await exchange();
  const bool is_incomplete = count_missing(true) > 0;
  verdict_ = decoder_.conclude_audit();
  if (verdict_.excess.over_possible > 1) co_return is_incomplete ? Outcome::wrong_and_lost : Outcome::wrong;
  const bool is_doubtful = verdict_.excess.over_usual > 1 && decoder_.arithmetic() == Arithmetic::native;
  co_return is_doubtful ? Outcome::doubtful : Outcome::checked;
}

void Collector::take(HolderId holder, const Results& results, const Bytes& payload) {
  const auto is_its_block = [&](const Piece& piece) { return layout_.is_held_by(BlockId(piece.object), holder); };
  if (!std::ranges::all_of(results.pieces, is_its_block)) return;
  const TimeLedger::Scope stage(session_.times, TimedStage::checking);
  try {
    reassembly_.accept(
        results.pieces, payload,
        [&](ObjectId block) { return decoder_.wants(BlockId(block)) ? decoder_.place_for(BlockId(block)) : Bytes(); },
        [&](ObjectId block) { decoder_.accept(BlockId(block)); });
  } catch (const Malformed&) {
    return;  // treated as lost, so the agent will send it again
  }
  // Blocks that came too late still show how fast their holder is.
  Holder& state = holders_[holder];
  std::size_t delivered = 0;
  for (const Piece& piece : results.pieces) {
    const BlockId block(piece.object);
    if (piece.index + 1 < chunking_.count(piece.object) || counted_[block]) continue;
    counted_[block] = true;
    ++delivered;
    state.rows += layout_.rows_of(block).count;
    state.last_result = session_.now();
    std::erase(state.told, block);
  }
  if (delivered > 0) tracker_.note_delivery(holder, delivered, job_.progress.elapsed);
  if (results.is_final) job_.note_ended(holder, !state.told.empty());
}

// Returns when to look again, if nothing arrives.
Instant Collector::publish_receipts() {
  Progress& progress = job_.progress;
  // A product that ends this soon is one message each way, and nothing is planned for it.
  if (progress.elapsed < handover_seconds && !job_.is_any_receipt_due())
    return started_ + from_seconds(handover_seconds) + 1us;

  tracker_.estimate(progress.paces, progress.elapsed);
  const bool is_punctual = !is_worth_planning(layout_, progress);
  ByHolder<std::vector<BlockId>> orders;
  std::vector<double> finishes;
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    const bool is_due = job_.is_receipt_due(holder);
    if (!is_due && finishes.empty()) finishes = finishes_as_told();
    if (!is_due && !may_have_news(holder, finishes)) continue;
    if (!is_punctual && orders.empty()) orders = work_orders(layout_, progress);
    std::vector<BlockId> order = punctual_order(layout_, progress, holder);
    const bool needs_paces = !is_punctual && order != orders[holder];
    if (needs_paces) order = std::move(orders[holder]);
    Holder& state = holders_[holder];
    const auto is_new = [&](BlockId block) { return is_worth_telling(block, finishes); };
    if (!is_due && state.told.empty() && std::ranges::none_of(order, is_new)) continue;
    const OpenJob::Need need = order.empty() ? OpenJob::Need::nothing : OpenJob::Need::work;
    job_.publish(holder, needs_paces ? OpenJob::Need::paces : need);
    state.told = std::move(order);
    state.told_at = progress.elapsed;
    tracker_.expect(holder, state.told.size(), progress.elapsed);
  }
  return session_.now() + from_seconds(receipt_gap(progress.elapsed));
}

// When each stripe will be complete if the holders follow their current work orders; 0 for a complete stripe.
std::vector<double> Collector::finishes_as_told() const {
  const Progress& progress = job_.progress;
  ByBlock<double> due(layout_.blocks(), infinity);
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    const std::vector<BlockId>& told = holders_[holder].told;
    for (std::size_t place = 0; place < told.size(); ++place)
      due[told[place]] = progress.expected_at(holder, place + 1);
  }
  for (BlockId block = 0; block < due.size(); ++block) {
    if (progress.arrived[block]) due[block] = 0;
  }
  std::vector<double> finishes;
  for (StripeId stripe = 0; stripe < layout_.stripes(); ++stripe) {
    const std::span slots = std::span(due).subspan(layout_.block_at(stripe, 0), layout_.code.slots());
    std::ranges::sort(slots);
    finishes.push_back(slots[progress.wanted == Wanted::all ? slots.size() - 1 : layout_.code.k - 1]);
  }
  return finishes;
}

// Forecasts shift with every result, so an idle holder is told of a block only if it would clearly beat the old plan.
bool Collector::is_worth_telling(BlockId block, std::span<const double> finishes) const {
  return is_clearly_sooner(job_.progress.expected_at(layout_.holder_of[block], 1), finishes[layout_.stripe_of(block)]);
}

bool Collector::may_have_news(HolderId holder, std::span<const double> finishes) const {
  const Progress& progress = job_.progress;
  const Holder& state = holders_[holder];
  if (progress.paces[holder].lost) return false;
  if (state.told.empty()) return is_clearly_sooner(progress.expected_at(holder, 1), std::ranges::max(finishes));
  const auto is_in_vain = [&](BlockId block) { return !decoder_.wants(block); };
  return progress.elapsed - state.told_at >= 2 * receipt_gap(progress.elapsed) &&
         std::ranges::any_of(state.told, is_in_vain);
}

}  // namespace prorata
