#include "agent/job_queue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

constexpr std::size_t closed_remembered = 512;

// This part of the budget is never offered for blocks, so that a full agent can still multiply.
constexpr std::size_t budget_per_working_byte = 8;

// Enough for batches that repay the packing of X, with the one before still on its way.
constexpr std::size_t result_window_min = 16 * mebibyte;

constexpr std::string_view out_of_memory = "its machine has less memory than its 'memory' setting";

void refuse(Stamp job, Refusal::Reason reason, std::string text, Outbox& outbox) {
  outbox.send(job.sink, Refusal{.job = job, .reason = reason, .text = std::move(text)});
}

}  // namespace

void JobQueue::receive(const Open& open, const Bytes& payload, const View& view, Instant now, Outbox& outbox) {
  const Stamp id = open.receipt.job;
  if (!jobs_.contains(id) && !was_closed(id)) admit(open, view, now, outbox);
  if (const auto found = jobs_.find(id); found != jobs_.end()) found->second.job.receive(open, payload, now);
}

void JobQueue::receive(const Receipt& receipt, Instant now, Outbox& outbox) {
  if (const auto found = jobs_.find(receipt.job); found != jobs_.end()) {
    found->second.job.receive(receipt, now);
  } else if (!was_closed(receipt.job)) {
    refuse(receipt.job, Refusal::Reason::unknown_job, "", outbox);
  }
}

void JobQueue::receive(const Pieces& delivery, const Bytes& payload, Instant now) {
  if (const auto found = jobs_.find(delivery.job); found != jobs_.end())
    found->second.job.receive(delivery, payload, now);
}

void JobQueue::close(Stamp id) {
  jobs_.erase(id);
  if (recently_closed_.size() == closed_remembered) recently_closed_.pop_front();
  recently_closed_.push_back(id);
}

bool JobQueue::may_commit(Stamp id, Instant now) const {
  const Job* job = find(id);
  return job != nullptr && job->holds_all() && job->is_fresh(now);
}

std::shared_ptr<Shard> JobQueue::conclude_upload(Stamp id) {
  const auto found = jobs_.find(id);
  if (found == jobs_.end() || found->second.job.action() != Action::store) return nullptr;
  std::shared_ptr<Shard> shard = found->second.job.holds_all() ? found->second.job.take_shard() : nullptr;
  close(id);
  return shard;
}

void JobQueue::step(const View& view, Instant now, Outbox& outbox) {
  const auto is_cut_off = [&](const Member& member) { return !view.find(member.name); };
  for (auto& [id, slot] : jobs_) {
    // The sink may have published this upload to agents that we cannot hear, who have dropped the old version.
    if (slot.job.holds_all() && std::ranges::any_of(slot.members_at_open, is_cut_off)) {
      slot.in_doubt_since = slot.in_doubt_since.value_or(now);
      if (now < *slot.in_doubt_since + in_doubt_max) slot.job.extend_lease(now);
    }
    slot.job.step(now, outbox);
  }
  const std::size_t expired =
      std::erase_if(jobs_, [&](const auto& entry) { return entry.second.job.has_expired(now); });
  if (expired > 0)
    outbox.note(Level::notice, fmt::format("dropped {} whose sink fell silent", format_count(expired, "job")));
}

std::optional<Batch> JobQueue::start_batch(const RateModel& rates, Outbox& outbox) {
  for (auto& [id, slot] : jobs_) {
    try {
      if (std::optional<Batch> batch = slot.job.start_batch(rates)) return batch;
    } catch (const InputError&) {  // for want of memory for the result
      refuse(id, Refusal::Reason::unable, std::string(out_of_memory), outbox);
      jobs_.erase(Stamp(id));
      break;
    }
  }
  return std::nullopt;
}

void JobQueue::finish_batch(const Batch& batch, Outbox& outbox) {
  for (auto& [id, slot] : jobs_) {
    slot.job.note_agent_worked();
    if (slot.job.is_computing()) slot.job.finish_batch(batch, outbox);
  }
}

const Job* JobQueue::find(Stamp id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second.job;
}

const Job* JobQueue::computing() const {
  const auto found = std::ranges::find_if(jobs_, [](const auto& entry) { return entry.second.job.is_computing(); });
  return found == jobs_.end() ? nullptr : &found->second.job;
}

Instant JobQueue::wake_at() const {
  Instant wake = never;
  for (const auto& [id, slot] : jobs_) wake = std::min(wake, slot.job.wake_at());
  return wake;
}

double JobQueue::backlog(const RateModel& rates) const {
  double seconds = 0;
  for (const auto& [id, slot] : jobs_) seconds += slot.job.seconds_left(rates);
  return seconds;
}

std::size_t JobQueue::memory_used() const {
  std::size_t bytes = store_.bytes();
  for (const auto& [id, slot] : jobs_) bytes += slot.job.bytes();
  return bytes;
}

std::size_t JobQueue::room() const {
  return minus_or_zero(memory_budget_ - (memory_budget_ / budget_per_working_byte), memory_for_good());
}

void JobQueue::admit(const Open& open, const View& view, Instant now, Outbox& outbox) {
  const Stamp id = open.receipt.job;
  const auto* upload = std::get_if<Upload>(&open.blocks);
  std::shared_ptr<Shard> shard = upload != nullptr ? nullptr : store_.shard(std::get<Stamp>(open.blocks));
  if (upload == nullptr && !shard) {
    refuse(id, Refusal::Reason::unable, "it does not hold its blocks any more", outbox);
    return;
  }
  const Upload& shape = upload != nullptr ? *upload : shard->shape();
  validate_open(open, shape);

  const std::size_t operands = open.attachment_bytes + (upload != nullptr ? Shard::bytes_for(*upload) : 0);
  const std::size_t one_result = result_bytes_per_block(open, shape);
  const std::size_t available =
      open.action == Action::store ? room() : minus_or_zero(memory_budget_, memory_for_good());
  if (operands + one_result > available) {
    refuse(id, Refusal::Reason::unable,
           fmt::format("it is {} short of memory, with a budget of {}", format_bytes(operands + one_result - available),
                       format_bytes(memory_budget_)),
           outbox);
    return;
  }
  const std::size_t window =
      std::max(one_result, std::min({std::max(result_window_min, open.attachment_bytes), available - operands,
                                     memory_budget_ / budget_per_working_byte,
                                     saturating_product({4, one_result, shape.layout.stripes()})}));
  if (!make_way(id, operands + window, shape.layout.blocks())) {
    refuse(id, Refusal::Reason::busy, "", outbox);
    return;
  }
  try {
    if (upload != nullptr) shard = std::make_shared<Shard>(*upload);
    jobs_.emplace(id, Slot{.job = Job(open, std::move(shard), window, now),
                           .members_at_open = open.action == Action::store ? view.members : std::vector<Member>(),
                           .in_doubt_since = {}});
  } catch (const std::bad_alloc&) {
    refuse(id, Refusal::Reason::unable, std::string(out_of_memory), outbox);
  }
}

// Evicts later products if that makes room; their sinks open them again. Only ever waiting for earlier jobs
// keeps two sinks from each holding half of what both need.
bool JobQueue::make_way(Stamp id, std::size_t bytes, std::size_t blocks) {
  std::size_t used = memory_used();
  for (const auto& [open, slot] : jobs_) blocks += slot.job.shape().layout.blocks();
  std::vector<Stamp> evicted;
  const auto fits = [&] {
    return used + bytes <= memory_budget_ && blocks <= blocks_max && jobs_.size() - evicted.size() < jobs_max;
  };
  for (auto later = jobs_.rbegin(); later != jobs_.rend() && later->first > id && !fits(); ++later) {
    if (later->second.job.action() == Action::store) continue;
    used -= later->second.job.bytes();
    blocks -= later->second.job.shape().layout.blocks();
    evicted.push_back(later->first);
  }
  if (!fits()) return false;
  for (const Stamp later : evicted) jobs_.erase(later);
  return true;
}

std::size_t JobQueue::memory_for_good() const {
  std::size_t bytes = store_.bytes();
  for (const auto& [id, slot] : jobs_) bytes += slot.job.action() == Action::store ? slot.job.bytes() : 0;
  return bytes;
}

bool JobQueue::was_closed(Stamp id) const { return std::ranges::find(recently_closed_, id) != recently_closed_.end(); }

}  // namespace prorata
