#include "agent/agent.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "agent/jobs/batch_size.hpp"
#include "agent/timing.hpp"
#include "base/text.hpp"
#include "wire/codec.hpp"
#include "wire/telemetry.pb.h"

namespace prorata {
namespace {

std::vector<std::string> names_not_in(const std::vector<Member>& members, const std::vector<Member>& others) {
  std::vector<std::string> names;
  for (const Member& member : members) {
    if (std::ranges::find(others, member) == others.end()) names.push_back(member.name);
  }
  return names;
}

}  // namespace

Agent::Agent(AgentSettings settings, Instant now, std::optional<Restored> restored)
    : settings_(std::move(settings)),
      real_now_(now),
      now_(clock_.read(now)),
      membership_(settings_.self, settings_.roster, now_),
      consensus_(membership_.view(), membership_.own_index(), settings_.rates.rate(), now_),
      store_(settings_.self.name),
      storing_(settings_.stores),
      jobs_(settings_.self.name, settings_.memory_budget, store_, settings_.has_accelerator()),
      recorder_(jobs_, store_, now),
      commits_(settings_.self.name, store_, jobs_, outbox_),
      maintenance_(settings_.self, settings_.maintenance, store_, commits_, outbox_, now_),
      scrubber_(store_, now_),
      logged_members_{settings_.self} {
  if (restored) logical_time_ = commits_.restore(std::move(*restored), now_);
}

void Agent::receive(const Message& message, Instant now) {
  read_clock(now);
  try {
    require_fitting_sender(message);
    const std::uint64_t counter = highest_counter(message);
    require(message.sender.name.empty() ? CounterLimit::admits_from_client(counter, logical_time_)
                                        : counter_limit_.admits(counter),
            "a counter that is not from the far future");
    logical_time_ = std::max(logical_time_, message.clock);
    recorder_.note_traffic(message.payload.size());
    if (const std::optional<Stamp> request = message.sender.is_read_only ? write_request_in(message) : std::nullopt) {
      outbox_.refuse(*request, Refusal::Reason::forbidden,
                     "it knows client " + quote(message.sender.client) + " as read-only");
      count_rejection("a change from the read-only client " + quote(message.sender.client), now);
      return;
    }
    if (message.is_for_sink) {
      maintenance_.receive(message);
      return;
    }
    std::visit(
        [&](const auto& body) {
          if constexpr (requires { handle(body, message); }) {
            handle(body, message);
          } else {
            throw Malformed("expected a message that is meant for an agent");
          }
        },
        message.body);
  } catch (const Malformed& error) {
    count_rejection(fmt::format("a message: {}", error.what()), now);
  }
}

void Agent::finish_batch(const Batch& batch, Instant now) {
  read_clock(now);
  const Duration took = now - std::exchange(batch_started_, std::nullopt).value_or(now);
  if (batch.arithmetic == Arithmetic::native) {  // the rates describe native arithmetic only
    settings_.rates.observe(work_kind(batch), work_of_call(batch), to_seconds(took));
  }
  rate_probe_.note_batch(took, now_);
  last_batch_ = {.kind = work_kind(batch), .took = took, .ended = now_};
  jobs_.finish_batch(batch, took, outbox_);
  recorder_.note_batch_end(batch, took, now);
  jobs_.drop_ended(now_, outbox_);
}

void Agent::fail_batch(const std::string& why, Instant now) {
  read_clock(now);
  batch_started_.reset();
  recorder_.note_batch_failure(now);
  if (const Job* job = jobs_.computing()) jobs_.give_up(job->id(), Refusal::Reason::unable, why, outbox_);
  if (now_ < may_warn_of_batch_at_) return;
  may_warn_of_batch_at_ = now_ + timing::refusal_warning_period;
  outbox_.note(Level::warning, "refused a product: " + why);
}

void Agent::finish_disk_order(const DiskOrder& order, const std::optional<std::string>& failure, Instant now) {
  read_clock(now);
  commits_.finish(order, failure, now_);
}

void Agent::count_rejection(const std::string& what, Instant now) {
  read_clock(now);
  ++rejected_messages_;
  if (now_ < may_warn_at_) return;
  may_warn_at_ = now_ + timing::refusal_warning_period;
  outbox_.note(Level::warning,
               fmt::format("refused {} ({} so far)", what, format_count(rejected_messages_, "refusal")));
}

void Agent::revise(Revision revision, Instant now) {
  read_clock(now);
  membership_.follow(std::move(revision.roster), now_);
  if (revision.capacity && revision.capacity != settings_.rates.rate()) {
    settings_.rates = RateModel::pinned(*revision.capacity);
  }
  settings_.memory_budget = revision.memory_budget;
  jobs_.set_budget(revision.memory_budget);
  settings_.file_digest = revision.file_digest;
  settings_.maintenance = revision.maintenance;
  maintenance_.revise(revision.maintenance);
  storing_.revise(revision.stores);
}

void Agent::note_time_of_day(std::chrono::microseconds since_epoch) {
  logical_time_ = std::max(logical_time_, CounterLimit::clock_at(since_epoch));
}

Agent::Effects Agent::step(Instant now) {
  read_clock(now);
  if (now_ > wake_at_) membership_.note_lateness(now_ - wake_at_, now_);
  for (const Message& message : std::exchange(to_itself_, {})) receive(message, now);
  if (jobs_.size() > 0 || rate_probe_.is_running(now_)) last_job_seen_ = now_;
  step_membership();
  consensus_.step({.rate = settings_.rates.rate(),
                   .room = jobs_.room(),
                   .is_resting = now_ - last_job_seen_ > timing::idle_after,
                   .storing = storing_.at(now_)},
                  now_, outbox_);
  maintenance_.step(membership_.view(), membership_.own_index(), logical_time_, now_);
  jobs_.transfer(settings_.rates, now_, outbox_);
  scrubber_.step(settings_.maintenance.scrub_every, commits_.writer(), now_, outbox_);
  commits_.step(membership_, now_);
  jobs_.step(now_, outbox_);
  recorder_.step(now);
  const bool is_tidying = store_.tidy_some();

  wake_at_ = std::max(now_, std::min({membership_.wake_at(), consensus_.wake_at(), jobs_.wake_at(),
                                      maintenance_.wake_at(), scrubber_.wake_at()}));
  Effects effects{.send = take_envelopes(),
                  .compute = batch_started_ ? std::nullopt : next_batch(),
                  .disk = std::exchange(outbox_.disk, {}),
                  .log = std::exchange(outbox_.log, {}),
                  .wake_at = clock_.to_real(wake_at_)};
  if (is_tidying || !to_itself_.empty()) effects.wake_at = now;
  if (effects.compute) {
    batch_started_ = now;
    effects.batch_seconds = batch_seconds_ =
        work_of_call(*effects.compute) / settings_.rates.rate(work_kind(*effects.compute));
    effects.is_batch_brief = is_brief(*effects.compute);
    recorder_.note_batch_start(now);
  }
  if (settings_.has_accelerator()) {
    effects.preload = jobs_.take_preloads();
    std::ranges::move(preloader_.take_new(store_), std::back_inserter(effects.preload));
  }
  for (const LogLine& line : effects.log) recorder_.note(line, now);
  return effects;
}

std::vector<Envelope> Agent::farewell() {
  for (const Contact& neighbour : membership_.out_neighbours()) outbox_.send(neighbour, Farewell{});
  return take_envelopes();
}

Status Agent::status() const {
  const WaterFilling& standing = consensus_.standing();
  return {.request = {},
          .view = membership_.view().id,
          .members = names_not_in(membership_.view().members, {}),
          .pass = standing.pass(),
          .rounds = standing.push().round,
          .settled = standing.claim().has_value(),
          .capacity = standing.stake().rate,
          .share = consensus_.share(),
          .backlog = backlog(),
          .memory_budget = settings_.memory_budget,
          .memory_used = jobs_.memory_used(),
          .room = jobs_.room(),
          .threads = settings_.threads,
          .jobs = jobs_.size(),
          .rejected_messages = rejected_messages_,
          .kernel = settings_.kernel,
          .file_digest = settings_.file_digest,
          .keys_digest = keys_digest_,
          .start_digests = settings_.start_digests,
          .block_times = recorder_.meter().block_times(),
          .lacking = store_.lacking(),
          .disk_trouble = commits_.disk_trouble(),
          .excess_bytes = jobs_.excess_bytes(),
          .simd = settings_.simd,
          .storing = storing_.at(now_),
          .has_uploads = jobs_.has_uploads(),
          .has_prepared = !store_.prepared().empty(),
          .has_state_directory = commits_.has_state_directory(),
          .device = settings_.device,
          .device_name = settings_.device_name};
}

std::vector<Agent::Link> Agent::links() const {
  std::vector<Link> links;
  for (const Contact& to : membership_.out_neighbours())
    links.emplace_back(to.name, membership_.round_trip_to(to.name));
  return links;
}

void Agent::handle(const Heartbeat& heartbeat, const Message& message) {
  membership_.receive(heartbeat.beat, now_);
  if (!heartbeat.standing) return;
  handle(*heartbeat.standing, message);
  commits_.compare(heartbeat.catalog_digest, heartbeat.beat.sender.contact());
}

void Agent::handle(const View& view, const Message& /*message*/) {
  membership_.receive(view, now_);
  follow_view();
}

void Agent::handle(const Gossip& gossip, const Message& message) { consensus_.receive(message.sender, gossip, now_); }

void Agent::handle(const Farewell& /*farewell*/, const Message& message) {
  membership_.note_farewell(message.sender.name, message.sender.id, now_);
  follow_view();
}

void Agent::handle(const CatalogDigests& digests, const Message& message) {
  commits_.send_differences(digests, node_called(message.sender.name));
}

void Agent::handle(const CatalogUpdate& update, const Message& /*message*/) {
  commits_.merge(update.entries, update.is_catch_up);
}

void Agent::handle(const Probe& probe, const Message& message) {
  Status answer = status();
  answer.request = probe.request;
  outbox_.send(message.sender.id, std::move(answer));
}

void Agent::handle(const Drain& drain, const Message& message) {
  if (drain.node == settings_.self.name) storing_.receive(drain.phase, message.sender.client, now_, outbox_);
  handle(Probe{drain.request}, message);
}

void Agent::handle(const Inspect& inspect, const Message& message) {
  if (inspect.reopen) consensus_.reopen_standing(*inspect.reopen);
  auto observations = std::make_shared<telemetry::Observations>();
  for (const auto& [to, round_trip] : links()) {
    telemetry::OutLink& link = *observations->add_links();
    link.set_to(to);
    if (round_trip) link.set_round_trip(to_seconds(*round_trip));
  }
  consensus_.traces().add_to(*observations, now_);
  recorder_.add_to(*observations, inspect.wants_history, real_now_);
  outbox_.send(message.sender.id, Inspection{inspect.request, status(), std::move(observations)});
}

void Agent::handle(const Echo& echo, const Message& message) { outbox_.send(message.sender.id, echo); }

void Agent::handle(const Propose& proposal, const Message& /*message*/) {
  RateModel& rates = settings_.rates;
  if (proposal.is_lasting && !rates.is_pinned() && rate_probe_.is_due(proposal.demand, now_)) {
    rates.forget_observations();
    if (!settings_.has_accelerator()) rate_probe_.start(settings_.threads, now_);  // no CPU quota slows one
  }
  if (proposal.is_lasting && rate_probe_.is_running(now_)) return;  // the sink will ask again
  const bool counts_backlog = !proposal.is_lasting && !proposal.ignores_backlog;
  Stake stake{.rate = rates.rate(proposal.kind)};
  if (counts_backlog) stake.backlog = backlog(proposal.demand * consensus_.share() / stake.rate);
  if (const std::optional<Traffic>& traffic = proposal.traffic) {
    // The agent cannot start before X has arrived, nor work faster than its link carries rows in and results out.
    stake.backlog = std::max(stake.backlog, traffic->upfront_bytes / traffic->link);
    if (stake.rate * traffic->bytes_per_work > traffic->link) stake.rate = traffic->link / traffic->bytes_per_work;
  }
  consensus_.propose(proposal, stake, now_);
}

void Agent::handle(const List& list, const Message& message) {
  outbox_.send(message.sender.id, Listing{list.request, commits_.list(list.name)});
}

void Agent::handle(const CommitRequest& request, const Message& message) {
  CommitRequest attributed = request;
  if (request.phase != CommitRequest::Phase::fence) attributed.entry.author = message.sender.client;
  commits_.receive(attributed, now_);
}

void Agent::handle(const Open& open, const Message& message) {
  if (storing_.at(now_) != Storing::yes && jobs_.would_start_storing(open)) {
    outbox_.refuse(open.receipt.job, Refusal::Reason::unable, "it takes no stored blocks");
    return;
  }
  jobs_.receive(open, message.payload, now_, outbox_);
  recorder_.note(open, message.sender.client, real_now_);
}

void Agent::handle(const Receipt& receipt, const Message& /*message*/) { jobs_.receive(receipt, now_, outbox_); }

void Agent::handle(const Pull& pull, const Message& message) { jobs_.receive(message.sender, pull, outbox_); }

void Agent::handle(const Read& read, const Message& message) { jobs_.receive(message.sender, read, outbox_); }

void Agent::handle(const Pieces& answer, const Message& message) {
  jobs_.receive(message.sender, answer, message.payload, now_);
}

void Agent::handle(const Close& close, const Message& /*message*/) {
  consensus_.close(close.job);
  jobs_.close(close.job);
  store_.cancel(close.job);
}

void Agent::handle(const CallEnd& end, const Message& /*message*/) { recorder_.note(end); }

// A running batch counts even if its job has ended, because it cannot be cancelled. An overdue batch is assumed to need
// half of its overrun again.
double Agent::backlog(double seconds) const {
  const double spent = to_seconds(real_now_ - batch_started_.value_or(real_now_));
  const double running = batch_started_ ? std::max(batch_seconds_ - spent, (spent - batch_seconds_) / 2) : 0;
  return running + jobs_.backlog(settings_.rates, seconds);
}

void Agent::read_clock(Instant now) {
  real_now_ = now;
  now_ = clock_.read(now);
  jobs_.note_time(batch_started_.has_value(), now_);
}

std::vector<Envelope> Agent::take_envelopes() {
  std::vector<Envelope> envelopes;
  for (Envelope& envelope : std::exchange(outbox_.envelopes, {})) {
    envelope.message.sender = {.name = settings_.self.name, .id = settings_.self.incarnation};
    envelope.message.clock = logical_time_;
    if (!address(envelope)) continue;
    recorder_.note_traffic(envelope.message.payload.size());
    if (envelope.to == Recipient(settings_.self.contact())) {
      to_itself_.push_back(std::move(envelope.message));
    } else {
      envelopes.push_back(std::move(envelope));
    }
  }
  return envelopes;
}

// Resolves a recipient that is a node's name, or the sink id of a member's Maintenance. False if the name is unknown.
bool Agent::address(Envelope& envelope) const {
  if (const auto* sink = std::get_if<std::uint64_t>(&envelope.to)) {
    const auto member = std::ranges::find(view().members, *sink, &Member::incarnation);
    envelope.message.is_for_sink = member != view().members.end();
    if (envelope.message.is_for_sink) envelope.to = member->contact();
    return true;
  }
  const Contact& node = std::get<Contact>(envelope.to);
  if (!node.address.empty()) return true;
  // A job has every agent that its sink reaches. After a partial partition, they need not all be in one view.
  const std::optional<Contact> contact = membership_.contact_of(node.name);
  if (contact) envelope.to = *contact;
  return contact.has_value();
}

std::optional<Batch> Agent::next_batch() {
  std::optional<Batch> batch = jobs_.start_batch(settings_.rates, now_, outbox_);
  if (!batch) batch = rate_probe_.filler();
  return batch;
}

// A wrong forecast would hold up heartbeats, so a batch counts as brief only soon after one like it that really was.
bool Agent::is_brief(const Batch& batch) const {
  const WorkKind kind = work_kind(batch);
  const double thread_seconds = work_of_call(batch) * real(settings_.threads) / settings_.rates.observed_rate(kind);
  return !settings_.has_accelerator() && jobs_.computing() != nullptr &&
         thread_seconds < to_seconds(timing::inline_batch_max) && last_batch_.kind == kind &&
         last_batch_.took < timing::inline_batch_max && now_ - last_batch_.ended < timing::idle_after;
}

void Agent::step_membership() {
  Membership::Output output = membership_.step(now_);
  follow_view();
  // The view is sent first, because a neighbour ignores gossip about a view that it does not have.
  for (const Contact& to : output.announce_to) outbox_.send(to, membership_.view());
  for (auto& [to, beat] : output.beats) {
    const bool is_along_overlay = !beat.asks && !beat.answers;
    outbox_.send(to,
                 Heartbeat{.beat = std::move(beat),
                           .catalog_digest = store_.digest(),
                           .standing = is_along_overlay ? std::optional(consensus_.standing_gossip()) : std::nullopt});
  }
}

void Agent::follow_view() {
  const View& view = membership_.view();
  consensus_.follow(view, membership_.own_index(), now_);
  if (view.members == logged_members_) return;
  for (const Member& member : logged_members_) {
    if (membership_.has_departed(member)) outbox_.note(Level::notice, member.name + " has left");
  }
  std::erase_if(logged_members_, [&](const Member& member) { return membership_.has_departed(member); });
  const std::vector<std::string> lost = names_not_in(logged_members_, view.members);
  const std::vector<std::string> joined = names_not_in(view.members, logged_members_);
  if (!lost.empty()) outbox_.note(Level::warning, "lost " + join(lost));
  if (!joined.empty()) outbox_.note(Level::info, "joined by " + join(joined));
  logged_members_ = view.members;
}

}  // namespace prorata
