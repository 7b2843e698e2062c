#include "agent/jobs/job_queue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "agent/timing.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

constexpr std::size_t closed_remembered = 512;

// Enough for batches that repay the packing of X, with the one before still on its way.
constexpr std::size_t result_window_min = 16 * mebibyte;

constexpr std::string_view out_of_memory = "its machine has less memory than its 'memory' setting";

struct Needs {
  std::size_t kept = 0;
  std::size_t least_working = 0;  // for results on their way, or for reading the source
};

Needs needs_of(const Open& open, const ShardShape& shape, const std::optional<PartReader>& source) {
  if (!source) {
    const std::size_t blocks = std::holds_alternative<ShardShape>(open.blocks) ? shape.bytes() : 0;
    return {.kept = open.attachment_bytes + blocks, .least_working = result_bytes_per_block(open, shape)};
  }
  const std::size_t made = open.ring ? SummaWork::bytes_for(open, shape) : Mover::bytes_to_make(shape, *source);
  return {.kept = open.attachment_bytes + made,
          .least_working =
              made == 0 ? 0 : saturating_product({SourcePart::working_blocks, source->source().block_bytes()})};
}

}  // namespace

void JobQueue::receive(const Open& open, const Bytes& payload, Instant now, Outbox& outbox) {
  const Stamp id = open.receipt.job;
  if (!jobs_.contains(id) && !was_closed(id)) admit(open, now, outbox);
  if (const auto found = jobs_.find(id); found != jobs_.end()) found->second.receive(open, payload, now);
}

void JobQueue::receive(const Receipt& receipt, Instant now, Outbox& outbox) {
  if (const auto found = jobs_.find(receipt.job); found != jobs_.end()) {
    found->second.receive(receipt, now);
  } else if (!was_closed(receipt.job)) {
    outbox.refuse(receipt.job, Refusal::Reason::unknown_job);
  }
}

void JobQueue::receive(const Pieces& delivery, const Bytes& payload, Instant now) {
  if (const auto found = jobs_.find(delivery.job); found != jobs_.end()) found->second.receive(delivery, payload, now);
}

void JobQueue::receive(const std::string& from, const Ask& ask, Outbox& outbox) {
  const auto found = jobs_.find(ask.job);
  if (ask.stock == Stock::blocks) {
    give_blocks(ask, from, shard_of(ask.part).get(), outbox);
  } else if (found == jobs_.end()) {
    say_lacking(ask, ask.pieces, from, outbox);
  } else {
    found->second.receive(from, ask);
  }
}

void JobQueue::receive(const std::string& from, const Give& give, const Bytes& payload, Instant now) {
  if (const auto found = jobs_.find(give.job); found != jobs_.end()) found->second.receive(from, give, payload, now);
}

void JobQueue::close(Stamp id) {
  jobs_.erase(id);
  if (recently_closed_.size() == closed_remembered) recently_closed_.pop_front();
  recently_closed_.push_back(id);
}

void JobQueue::give_up(Stamp id, Refusal::Reason reason, std::string text, Outbox& outbox) {
  outbox.refuse(id, reason, std::move(text));
  jobs_.erase(id);
}

Shards JobQueue::whole_uploads() const {
  Shards uploads;
  for (const auto& [id, job] : jobs_) {
    if (job.action() == Action::store && job.holds_all()) uploads[id] = job.shard();
  }
  return uploads;
}

void JobQueue::step_peers(const RateModel& rates, Instant now, Outbox& outbox) {
  if (computing() != nullptr) last_product_at_ = now;
  const bool has_products = last_product_at_ && now - *last_product_at_ < timing::idle_after;
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    Job& job = (next++)->second;
    job.step_peers(has_products ? std::optional(rates.rate()) : std::nullopt, now, outbox);
    if (const std::optional<std::string> failure = job.failure())
      give_up(job.id(), Refusal::Reason::unable, *failure, outbox);
  }
}

void JobQueue::step(Instant now, Outbox& outbox) {
  for (auto& [id, job] : jobs_) job.step(now, outbox);
  const std::size_t expired = std::erase_if(jobs_, [&](const auto& entry) { return entry.second.has_expired(now); });
  if (expired > 0)
    outbox.note(Level::notice, fmt::format("dropped {} whose sink fell silent", format_count(expired, "job")));
}

std::optional<Batch> JobQueue::start_batch(const RateModel& rates, Outbox& outbox) {
  for (auto& [id, job] : jobs_) {
    try {
      if (std::optional<Batch> batch = job.start_batch(rates)) return batch;
    } catch (const InputError&) {  // for want of memory for the result
      give_up(id, Refusal::Reason::unable, std::string(out_of_memory), outbox);
      break;
    }
  }
  return std::nullopt;
}

void JobQueue::finish_batch(const Batch& batch, Outbox& outbox) {
  for (auto& [id, job] : jobs_) {
    job.note_agent_worked();
    if (job.is_computing()) job.finish_batch(batch, outbox);
  }
}

const Job* JobQueue::find(Stamp id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

std::optional<double> JobQueue::fraction_moved(const Entry& entry) const {
  std::optional<double> fraction;
  for (const auto& [id, job] : jobs_) {
    if (job.source() != nullptr && std::ranges::count(entry.parts, job.source()->part, &Part::id) > 0)
      fraction = std::min(fraction.value_or(1), job.progress());
  }
  return fraction;
}

std::shared_ptr<Shard> JobQueue::shard_of(Stamp id) const {
  const Job* job = find(id);
  return job != nullptr && job->result() ? job->result() : store_.shard_in_use(id);
}

const Job* JobQueue::computing() const {
  const auto found = std::ranges::find_if(jobs_, [](const auto& entry) { return entry.second.is_computing(); });
  return found == jobs_.end() ? nullptr : &found->second;
}

Instant JobQueue::wake_at() const {
  Instant wake = never;
  for (const auto& [id, job] : jobs_) wake = std::min(wake, job.wake_at());
  return wake;
}

double JobQueue::backlog(const RateModel& rates) const {
  double seconds = 0;
  for (const auto& [id, job] : jobs_) seconds += job.seconds_left(rates);
  return seconds;
}

std::size_t JobQueue::memory_used() const {
  std::size_t bytes = store_.bytes();
  for (const auto& [id, job] : jobs_) bytes += job.bytes();
  return bytes;
}

std::size_t JobQueue::room() const { return minus_or_zero(memory_budget_ - working_reserve(), memory_for_good()); }

void JobQueue::admit(const Open& open, Instant now, Outbox& outbox) {
  const Stamp id = open.receipt.job;
  const auto* upload = std::get_if<ShardShape>(&open.blocks);
  std::shared_ptr<Shard> shard = upload != nullptr ? nullptr : store_.shard(std::get<Stamp>(open.blocks));
  if (upload == nullptr && !shard) {
    outbox.refuse(id, Refusal::Reason::unable, "it does not hold its blocks any more");
    return;
  }
  const ShardShape& shape = upload != nullptr ? *upload : shard->shape();
  validate_open(open, shape);

  std::optional<PartReader> source;
  if (open.source) {
    if (const auto ring = jobs_.find(open.source->part); ring != jobs_.end()) ring->second.keep_only_result();
    // A repair starts over if it loses a holder. A product goes round it.
    const std::optional<Duration> patience = open.ring ? std::optional(timing::peer_patience) : std::nullopt;
    source.emplace(*open.source, shard_of(open.source->part),
                   PartReader::Settings{id, self_, open.piece_bytes, patience});
  }
  const auto [kept, least_working] = needs_of(open, shape, source);
  const std::size_t budget = budget_for(open, shape, kept + least_working);
  const std::size_t available = minus_or_zero(budget, memory_for_good());
  const std::size_t missing = std::max(minus_or_zero(kept + least_working, available),
                                       open.action == Action::store ? minus_or_zero(kept, room()) : 0);
  if (missing > 0) {
    outbox.refuse(id, Refusal::Reason::no_memory,
                  fmt::format("it is {} short of memory, with a budget of {}", format_bytes(missing),
                              format_bytes(memory_budget_)));
    return;
  }
  const std::size_t working_max = std::min(available - kept, working_reserve());
  std::size_t working = least_working;
  if (source && working > 0) {
    working += source->look_further_ahead(minus_or_zero(working_max, working));
  } else {
    const std::size_t all_results = saturating_product({4, least_working, shape.layout.stripes()});
    working =
        std::max(working, std::min({std::max(result_window_min, open.attachment_bytes), working_max, all_results}));
  }
  if (!make_way(id, kept + working, shape.layout.blocks(), budget)) {
    outbox.refuse(id, Refusal::Reason::busy);
    return;
  }
  try {
    const Shard::Life life = open.action == Action::store ? Shard::Life::lasting : Shard::Life::one_job;
    if (upload != nullptr) shard = std::make_shared<Shard>(*upload, life);
    jobs_.emplace(id, Job(open, std::move(shard), working, now, std::move(source)));
  } catch (const std::bad_alloc&) {
    outbox.refuse(id, Refusal::Reason::unable, std::string(out_of_memory));
  }
}

// Every block that `ls` counts must be able to serve. So a product or a fetch of stored blocks has the working reserve
// even if the budget has been lowered below what is stored, and one that cannot be made smaller has what it needs.
std::size_t JobQueue::budget_for(const Open& open, const ShardShape& shape, std::size_t needed) const {
  if (!std::holds_alternative<Stamp>(open.blocks) || open.action == Action::summa) return memory_budget_;
  const bool is_least = open.attachment_bytes <= shape.depth * size_of(shape.precision);
  return std::max(memory_budget_, store_.bytes() + std::max(working_reserve(), is_least ? needed : 0));
}

// Evicts later products if that makes room; their sinks open them again. Only ever waiting for earlier jobs
// keeps two sinks from each holding half of what both need.
bool JobQueue::make_way(Stamp id, std::size_t bytes, std::size_t blocks, std::size_t budget) {
  std::size_t used = memory_used();
  for (const auto& [open, job] : jobs_) blocks += job.shape().layout.blocks();
  std::vector<Stamp> evicted;
  const auto fits = [&] {
    return used + bytes <= budget && blocks <= blocks_max && jobs_.size() - evicted.size() < jobs_max;
  };
  for (auto later = jobs_.rbegin(); later != jobs_.rend() && later->first > id && !fits(); ++later) {
    if (later->second.is_lasting()) continue;
    used -= later->second.bytes();
    blocks -= later->second.shape().layout.blocks();
    evicted.push_back(later->first);
  }
  if (!fits()) return false;
  for (const Stamp later : evicted) jobs_.erase(later);
  return true;
}

std::size_t JobQueue::memory_for_good() const {
  std::size_t bytes = store_.bytes();
  for (const auto& [id, job] : jobs_) bytes += job.lasting_bytes();
  return bytes;
}

bool JobQueue::was_closed(Stamp id) const { return std::ranges::find(recently_closed_, id) != recently_closed_.end(); }

}  // namespace prorata
