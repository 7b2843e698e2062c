#include "agent/jobs/job.hpp"

#include <algorithm>

#include "wire/codec.hpp"

namespace prorata {

void validate_receipt(const Receipt& receipt, const Layout& layout) {
  require(receipt.progress.arrived.size() == layout.blocks() &&
              (receipt.progress.paces.empty() || receipt.progress.paces.size() == layout.holders),
          "a receipt for the job's layout");
}

Job::Job(const JobSetup& setup, std::optional<Strips> input_strips)
    : id_(setup.open.receipt.job),
      shard_(setup.shard),
      working_bytes_(setup.working_bytes),
      input_(Bytes::allocate(input_of(setup.open.spec).bytes)),
      input_download_(
          id_, input_of(setup.open.spec).content, {setup.open.piece_bytes, input_.size()}, {0},
          [this](ObjectId) { return input_; }, {}, input_strips),
      renewed_(setup.now),
      tick_at_(setup.now + timing::job_tick),
      timed_until_(setup.now) {
  if (input_.empty()) input_download_.complete(0);
}

void Job::receive(const Open& open, const Bytes& payload, Instant now) {
  receive(open.receipt, now);
  if (payload.empty() || has_input()) return;
  require(payload.size() == input_.size(), "the job's whole input");
  input_download_.reassembly().write(payload.span(), input_, 0);
  input_download_.complete(0);
  was_input_inline_ = true;
}

void Job::receive(const Receipt& receipt, Instant now) {
  validate_receipt(receipt, shape().layout);
  renewed_ = now;
  if (receipt.sequence <= receipt_sequence_) return;
  receipt_sequence_ = receipt.sequence;
  follow(receipt);
}

void Job::receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) {
  if (from.id == id_.sink && answer.content != Content::stored_blocks) renewed_ = now;
  input_download_.receive(from, answer, payload, now);
  take(from, answer, payload, now);
}

void Job::note_time(bool was_agent_busy, Instant now) {
  const double seconds = to_seconds(now - std::exchange(timed_until_, now));
  if (was_agent_busy) {
    times_.computing += seconds;
  } else if (!is_window_full_) {
    times_.awaiting_operands += seconds;
  }
}

void Job::validate(BlockId block) {
  if (shard_->is_valid(block)) return;
  shard_->mark_damaged(block);
  failure_ = "it was sent a sparse block whose indices are out of order or out of range";
}

void Job::report(Instant now, Outbox& outbox) {
  const bool is_tick = now >= tick_at_;
  const bool has_new_damage = std::exchange(damage_reported_, shard_->damaged().size()) != shard_->damaged().size();
  const bool is_newly_done = is_done() && !std::exchange(has_reported_done_, true);
  if (!is_tick && !has_new_damage && !is_newly_done) return;
  outbox.send(id_.sink, JobStatus{.job = id_,
                                  .sequence = ++outbox.last_sequence,
                                  .is_done = is_done(),
                                  .progress = progress(),
                                  .has_worked = std::exchange(has_worked_, false),
                                  .damaged = {shard_->damaged().begin(), shard_->damaged().end()}});
  if (!is_tick) return;
  tick_at_ = now + timing::job_tick;
  tick(outbox);
}

}  // namespace prorata
