#include "agent/jobs/job_queue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <new>

#include "agent/jobs/result_jobs.hpp"
#include "agent/jobs/store_jobs.hpp"
#include "agent/jobs/summa_job.hpp"
#include "agent/jobs/transpose_job.hpp"
#include "agent/timing.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

constexpr std::size_t closed_remembered = 512;

// Enough for the results of a batch that repays packing X, while those of the previous batch are still in flight.
constexpr std::size_t result_window_min = 16 * mebibyte;

constexpr std::string_view out_of_memory = "its machine has less memory than its 'memory' setting";

// Calls `action` with the subclass of Job that carries out the spec, and with the spec as its own type.
template <typename Action>
auto with_job_class(const JobSpec& spec, Action action) {
  if (const auto* multiply = std::get_if<MultiplySpec>(&spec))
    return action.template operator()<MultiplyJob>(*multiply);
  if (const auto* transpose = std::get_if<TransposeSpec>(&spec))
    return action.template operator()<TransposeJob>(*transpose);
  if (const auto* upload = std::get_if<UploadSpec>(&spec)) return action.template operator()<UploadJob>(*upload);
  if (const auto* relayout = std::get_if<RelayoutSpec>(&spec))
    return action.template operator()<RelayoutJob>(*relayout);
  return action.template operator()<SummaJob>(std::get<SummaSpec>(spec));
}

bool is_to_be_stored(const JobSpec& spec) { return input_of(spec).content == Content::manifest; }

}  // namespace

void JobQueue::receive(const Open& open, const Bytes& payload, Instant now, Outbox& outbox) {
  const Stamp id = open.receipt.job;
  if (!jobs_.contains(id) && !was_closed(id)) admit(open, now, outbox);
  if (Job* job = find(id)) job->receive(open, payload, now);
}

void JobQueue::receive(const Receipt& receipt, Instant now, Outbox& outbox) {
  if (Job* job = find(receipt.job)) {
    job->receive(receipt, now);
    return;
  }
  if (was_closed(receipt.job)) return;
  // A refusal could overtake final Results that are still on their way, and have the job done twice. An empty Results
  // stays behind them, and its acknowledgement shows whether they were lost.
  const auto ended = std::ranges::find(recently_ended_, receipt.job, &EndedJob::id);
  if (ended != recently_ended_.end() && receipt.acknowledged < ended->sequence &&
      now - ended->at < timing::node_silence_max) {
    outbox.send(receipt.job.sink,
                Results{.job = receipt.job, .sequence = ++outbox.last_sequence, .pieces = {}, .wants_receipt = true});
  } else {
    outbox.refuse(receipt.job, Refusal::Reason::unknown_job);
  }
}

void JobQueue::receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now) const {
  if (Job* job = find(answer.job)) job->receive(from, answer, payload, now);
}

void JobQueue::receive(const Sender& from, const Pull& pull, Outbox& outbox) const {
  require(pull.pieces.size() <= Pull::pieces_max, "few pieces at a time");
  require(!is_pulled_by_sinks(pull.content) || pull.pieces.size() * pull.piece_bytes <= piece_bytes_max,
          "a small pull");
  require(pull.job.sink == pull.owner.sink || find<SummaJob>(pull.owner) == nullptr, "a result of the same sink's");
  const Recipient to = is_pulled_by_sinks(pull.content) ? Recipient(from.id) : node_called(from.name);
  const std::shared_ptr<Shard> shard = shard_of(pull.owner);
  if (shard && pull.content == Content::stored_blocks) {
    serve_blocks(pull, to, *shard, outbox);
  } else if (shard && pull.content == Content::manifest && !shard->manifest.empty()) {
    serve_object(pull, to, shard->manifest, outbox);
  } else if (Job* job = find(pull.owner); job == nullptr || !job->serve(to, pull, outbox)) {
    outbox.send(to, answer_to(pull, pull.pieces, Pieces::State::lacking));
  }
}

void JobQueue::receive(const Sender& from, const Read& read, Outbox& outbox) const {
  serve_entries(read, from.id, store_.shard(read.part).get(), outbox);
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
    const auto* store_job = dynamic_cast<const StoreJob*>(job.get());
    if (store_job != nullptr && store_job->is_filled() && store_job->is_last()) uploads[id] = job->shard();
  }
  return uploads;
}

bool JobQueue::has_uploads() const {
  return std::ranges::any_of(jobs_, [&](const auto& entry) { return find<StoreJob>(entry.first) != nullptr; });
}

bool JobQueue::would_start_storing(const Open& open) const {
  const auto* upload = std::get_if<UploadSpec>(&open.spec);
  return is_to_be_stored(open.spec) && !jobs_.contains(open.receipt.job) && (upload == nullptr || !upload->continues);
}

void JobQueue::transfer(const RateModel& rates, Instant now, Outbox& outbox) {
  if (computing() != nullptr) last_product_at_ = now;
  const bool has_products = last_product_at_ && now - *last_product_at_ < timing::idle_after;
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    Job& job = *(next++)->second;
    job.transfer(has_products ? std::optional(rates.rate()) : std::nullopt, now, outbox);
    if (const std::optional<std::string> failure = job.failure())
      give_up(job.id(), Refusal::Reason::unable, *failure, outbox);
  }
}

void JobQueue::step(Instant now, Outbox& outbox) {
  for (auto& [id, job] : jobs_) job->report(now, outbox);
  const std::size_t expired = std::erase_if(jobs_, [&](const auto& entry) { return entry.second->has_expired(now); });
  if (expired > 0)
    outbox.note(Level::notice, fmt::format("dropped {} whose sink fell silent", format_count(expired, "job")));
}

std::optional<Batch> JobQueue::start_batch(const RateModel& rates, Instant now, Outbox& outbox) {
  std::vector<Turns::Contender> contenders;
  contenders.reserve(jobs_.size());
  for (const auto& [id, job] : jobs_) contenders.push_back({id, jobs_.size() > 1 ? job->seconds_left(rates) : 0});
  turns_.sort(contenders);
  for (const auto& [id, seconds_left] : contenders) {
    try {
      std::optional<Batch> batch = jobs_.at(id)->start_batch({rates, turns_.is_shared(now)});
      if (!batch) continue;
      last_product_at_ = now;  // it may be over before transfer() sees it
      return batch;
    } catch (const InputError&) {  // no memory for the result
      give_up(id, Refusal::Reason::unable, std::string(out_of_memory), outbox);
    }
  }
  return std::nullopt;
}

void JobQueue::finish_batch(const Batch& batch, Duration took, Outbox& outbox) {
  for (auto& [id, job] : jobs_) {
    job->note_agent_worked();
    if (job->computing().empty()) continue;
    turns_.note_batch(id, to_seconds(took));
    job->finish_batch(batch, outbox);
  }
}

std::vector<Batch> JobQueue::take_preloads() {
  std::vector<Batch> preloads;
  for (auto& [id, job] : jobs_)
    std::ranges::move(job->shard()->preloads(job->take_new_blocks()), std::back_inserter(preloads));
  return preloads;
}

void JobQueue::note_time(bool was_busy, Instant now) {
  for (auto& [id, job] : jobs_) job->note_time(was_busy, now);
}

void JobQueue::drop_ended(Instant now, const Outbox& outbox) {
  const auto ended = std::ranges::find_if(jobs_, [](const auto& entry) { return entry.second->has_ended(); });
  if (ended == jobs_.end()) return;
  if (recently_ended_.size() == closed_remembered) recently_ended_.pop_back();
  recently_ended_.push_front({.id = ended->first, .sequence = outbox.last_sequence, .at = now});
  jobs_.erase(ended);
}

std::optional<double> JobQueue::fraction_moved(const Entry& entry) const {
  std::optional<double> fraction;
  for (const auto& [id, job] : jobs_) {
    const auto* relayout = dynamic_cast<const RelayoutJob*>(job.get());
    if (relayout != nullptr && std::ranges::count(entry.parts, relayout->old_part(), &Part::id) > 0)
      fraction = std::min(fraction.value_or(1), job->progress());
  }
  return fraction;
}

std::shared_ptr<Shard> JobQueue::shard_of(Stamp id) const {
  if (const auto* upload = find<UploadJob>(id)) return upload->is_filled() ? upload->shard() : nullptr;
  const auto* summa = find<SummaJob>(id);
  return summa != nullptr ? summa->result() : store_.shard_in_use(id);
}

const Job* JobQueue::computing() const {
  const auto found = std::ranges::find_if(jobs_, [](const auto& entry) { return !entry.second->computing().empty(); });
  return found == jobs_.end() ? nullptr : found->second.get();
}

Instant JobQueue::wake_at() const {
  Instant wake = never;
  for (const auto& [id, job] : jobs_) wake = std::min(wake, job->wake_at());
  return wake;
}

double JobQueue::backlog(const RateModel& rates, double seconds) const {
  double ahead = 0;
  for (const auto& [id, job] : jobs_) ahead += Turns::seconds_ahead(job->seconds_left(rates), seconds);
  return ahead;
}

std::size_t JobQueue::memory_used() const {
  std::size_t bytes = store_.bytes();
  for (const auto& [id, job] : jobs_) bytes += is_counted_by_store(*job) ? 0 : job->bytes();
  return bytes;
}

std::size_t JobQueue::room() const { return minus_or_zero(memory_budget_ - working_reserve(), memory_for_good()); }

void JobQueue::admit(const Open& open, Instant now, Outbox& outbox) {
  const Stamp id = open.receipt.job;
  const JobBlocks blocks = blocks_of(open.spec);
  const auto* part = std::get_if<Stamp>(&blocks);
  const std::shared_ptr<Shard> stored = part != nullptr ? store_.shard(*part) : nullptr;
  if (part != nullptr && !stored) {
    outbox.refuse(id, Refusal::Reason::unable, "it does not hold its blocks any more");
    return;
  }
  const ShardShape& shape = stored ? stored->shape() : std::get<ShardShape>(blocks);
  validate_receipt(open.receipt, shape.layout);
  require(input_of(open.spec).bytes / open.piece_bytes <= Job::pieces_max,
          "pieces that are large enough for the input");
  JobSetup setup{.open = open,
                 .shape = shape,
                 .shard = stored,
                 .source = reader_for(open),
                 .has_accelerator = has_accelerator_,
                 .now = now};
  const auto* upload = std::get_if<UploadSpec>(&open.spec);
  const std::optional<Stamp> continued = upload != nullptr ? upload->continues : std::nullopt;
  if (continued) {
    const auto* earlier = find<UploadJob>(*continued);
    if (earlier == nullptr || !earlier->is_filled() || earlier->is_last()) {
      outbox.refuse(id, Refusal::Reason::unable, "it does not have the earlier pieces any more");
      return;
    }
    require(continued->sink == id.sink, "an upload of the sender's own");
    setup.earlier = earlier->shard();
  }
  const MemoryNeeds needs =
      with_job_class(open.spec, [&]<typename Kind>(const auto& spec) { return Kind::needs(setup, spec); });
  if (!reserve_memory(setup, needs, outbox)) return;
  try {
    if (!stored)
      setup.shard = std::make_shared<Shard>(
          shape, is_to_be_stored(open.spec) ? Shard::Life::lasting : Shard::Life::one_job, setup.earlier.get());
    jobs_.emplace(id, with_job_class(open.spec, [&]<typename Kind>(const auto& spec) -> std::unique_ptr<Job> {
                    return std::make_unique<Kind>(setup, spec);
                  }));
    if (const Job* running = computing(); running != nullptr && running->id().sink != id.sink)
      turns_.note_contention(now);
    if (continued) close(*continued);
  } catch (const std::bad_alloc&) {
    outbox.refuse(id, Refusal::Reason::unable, std::string(out_of_memory));
  }
}

// A SUMMA job decodes around a lost holder. A relayout fails instead, so that all copies of a block have the same bits.
std::optional<PartReader> JobQueue::reader_for(const Open& open) {
  const auto* relayout = std::get_if<RelayoutSpec>(&open.spec);
  const auto* summa = std::get_if<SummaSpec>(&open.spec);
  if (relayout == nullptr && summa == nullptr) return std::nullopt;
  const SourcePart& source = summa != nullptr ? summa->source : relayout->source;
  require(source.formats().parity.bytes() / open.piece_bytes <= Job::pieces_max,
          "pieces that are large enough for the source");
  if (auto* maker = find<SummaJob>(source.part)) {
    require(maker->id().sink == open.receipt.job.sink, "a result of the sender's own");
    maker->keep_only_result();
  }
  const auto patience = summa != nullptr ? std::optional(timing::peer_patience) : std::nullopt;
  return PartReader(source, shard_of(source.part), {open.receipt.job, self_, open.piece_bytes, patience});
}

// Sets the job's working bytes, or else refuses it and returns false.
bool JobQueue::reserve_memory(JobSetup& setup, MemoryNeeds needs, Outbox& outbox) {
  const Stamp id = setup.open.receipt.job;
  const std::size_t input_bytes = input_of(setup.open.spec).bytes;
  const std::size_t kept = needs.kept + input_bytes;
  const std::size_t budget = budget_for(setup, needs.is_indivisible ? kept + needs.least_working : 0);
  const std::size_t available = minus_or_zero(budget, memory_for_good());
  const std::size_t missing = std::max(minus_or_zero(kept + needs.least_working, available),
                                       is_to_be_stored(setup.open.spec) ? minus_or_zero(kept, room()) : 0);
  if (missing > 0) {
    outbox.refuse(id, Refusal::Reason::no_memory,
                  fmt::format("it is {} short of memory, with a budget of {}", format_bytes(missing),
                              format_bytes(memory_budget_)));
    return false;
  }
  const std::size_t working_max = std::min(available - kept, working_reserve());
  std::size_t& working = setup.working_bytes = needs.least_working;
  if (setup.source && working > 0) {
    working += setup.source->look_further_ahead(minus_or_zero(working_max, working));
  } else {
    const std::size_t all_results = saturating_product({4, working, setup.shape.layout.stripes()});
    working = std::max(working, std::min({std::max(result_window_min, input_bytes), working_max, all_results}));
  }
  if (make_way(id, kept + working, setup.shape.layout.blocks(), budget)) return true;
  outbox.refuse(id, Refusal::Reason::busy);
  return false;
}

// Every block that `ls` counts must be able to serve. So a product of stored blocks gets the working reserve even if
// the budget is now below what is stored, and one that cannot be split gets the `least` that it needs.
std::size_t JobQueue::budget_for(const JobSetup& setup, std::size_t least) const {
  if (!setup.shard || setup.source) return memory_budget_;
  return std::max(memory_budget_, store_.bytes() + std::max(working_reserve(), least));
}

// Evicts later products if that makes room; their sinks open them again. A job thus waits only for earlier jobs, so two
// sinks cannot deadlock by each holding half of what both need.
bool JobQueue::make_way(Stamp id, std::size_t bytes, std::size_t blocks, std::size_t budget) {
  std::size_t used = memory_used();
  for (const auto& [open, job] : jobs_) blocks += job->shape().layout.blocks();
  std::vector<Stamp> evicted;
  const auto fits = [&] {
    return used + bytes <= budget && blocks <= blocks_max && jobs_.size() - evicted.size() < jobs_max;
  };
  for (auto later = jobs_.rbegin(); later != jobs_.rend() && later->first > id && !fits(); ++later) {
    if (later->second->lasting_bytes() > 0) continue;
    used -= later->second->bytes();
    blocks -= later->second->shape().layout.blocks();
    evicted.push_back(later->first);
  }
  if (!fits()) return false;
  for (const Stamp later : evicted) jobs_.erase(later);
  return true;
}

std::size_t JobQueue::memory_for_good() const {
  std::size_t bytes = store_.bytes();
  for (const auto& [id, job] : jobs_) bytes += is_counted_by_store(*job) ? 0 : job->lasting_bytes();
  return bytes;
}

// The upload of an append stays open while its entry is prepared.
bool JobQueue::is_counted_by_store(const Job& job) const { return store_.shard_in_use(job.id()) == job.shard(); }

bool JobQueue::was_closed(Stamp id) const { return std::ranges::find(recently_closed_, id) != recently_closed_.end(); }

}  // namespace prorata
