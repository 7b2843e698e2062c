#include "sink/runtime/open_job.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/runtime/call.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

std::optional<Stamp> job_of(const NodeMessage& incoming) {
  if (const auto* pull = incoming.as<Pull>()) return pull->job;
  if (const auto* status = incoming.as<JobStatus>()) return status->job;
  if (const auto* results = incoming.as<Results>()) return results->job;
  if (const auto* refusal = incoming.as<Refusal>()) return refusal->job;
  return std::nullopt;
}

}  // namespace

Holders Holders::called(const Session& session, const Layout& layout, std::vector<std::string> names) {
  Holders holders{.layout = layout, .nodes = {}, .names = std::move(names)};
  for (const std::string& name : holders.names) holders.nodes.push_back(session.find(name));
  return holders;
}

Holders Holders::at(const Session& session, const Layout& layout, std::span<const NodeId> nodes) {
  Holders holders{.layout = layout, .nodes = {nodes.begin(), nodes.end()}, .names = {}};
  for (const NodeId node : nodes) holders.names.push_back(session.settings().nodes[node].name);
  return holders;
}

OpenJob::OpenJob(Session& session, JobPlan plan, Wanted wanted)
    : progress{.arrived = std::vector<bool>(plan.holders.layout.blocks()),
               .paces = std::vector<Pace>(plan.holders.layout.holders),
               .elapsed = 0,
               .wanted = wanted},
      session_(session),
      plan_(std::move(plan)),
      id_(session.new_stamp()),
      started_(session.now()),
      moved_at_(started_),
      holders_(holders().layout.holders),
      stage_(session.times, TimedStage::awaiting_agents) {}

OpenJob::~OpenJob() {
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    session_.times.add(holders_[holder].service);
    const std::optional<NodeId> node = holders().nodes[holder];
    if (!node) continue;
    if (session_.call != nullptr && session_.is_lost(*node)) session_.call->note_lost(*node);
    if (node_of(holder) && !is_released_ && !holders_[holder].has_ended) session_.send(*node, Close{id_});
  }
}

std::optional<HolderId> OpenJob::take(const NodeMessage& incoming) {
  const std::optional<HolderId> found = holders().nodes.find(incoming.node);
  if (job_of(incoming) != id_ || !found) return std::nullopt;
  const HolderId holder = *found;
  Holder& state = holders_[holder];
  if (std::exchange(state.incarnation, incoming.message.sender.id) != incoming.message.sender.id)
    state.acknowledged = state.latest_status = 0;

  if (session_.call != nullptr && incoming.as<Refusal>() == nullptr) session_.call->note_heard(incoming.node);
  if (const auto* results = incoming.as<Results>()) {
    state.acknowledged = std::max(state.acknowledged, results->sequence);
    if (results->wants_receipt) state.receipt_due = session_.now();
    if (results->pieces.empty()) return holder;
    moved_at_ = session_.now();
    state.service.seconds = to_seconds(session_.now() - state.opened_at.value_or(started_));
    state.service.times = results->times;
    if (results->is_final && state.opened_at) session_.turnarounds[incoming.node] = {id_, state.service.seconds};
    state.service.result_bytes += incoming.message.payload.size();
    return holder;
  }
  if (const auto* status = incoming.as<JobStatus>()) note(holder, *status);
  if (const auto* pull = incoming.as<Pull>()) serve(holder, incoming.node, *pull);
  if (const auto* refusal = incoming.as<Refusal>()) note(holder, incoming.node, *refusal);
  return std::nullopt;
}

std::optional<HolderId> OpenJob::restarted_sender_of(const NodeMessage& incoming) const {
  const std::optional<HolderId> holder = holders().nodes.find(incoming.node);
  return holder && holders_[*holder].incarnation != incoming.message.sender.id ? holder : std::nullopt;
}

void OpenJob::refresh() {
  if (session_.now() - moved_at_ > timing::stall_max) {
    throw ClusterError(fmt::format("the agents answer, but none has made progress for {:g} minutes; look at their logs",
                                   to_seconds(timing::stall_max) / 60));
  }
  progress.elapsed = to_seconds(session_.now() - started_);
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    const std::optional<NodeId> node = node_of(holder);
    progress.paces[holder].lost = !node || holders_[holder].refusal || session_.is_lost(*node);
  }
}

void OpenJob::publish(HolderId holder, Need need) {
  holders_[holder].receipt_due = session_.now() + timing::job_tick;
  holders_[holder].needs_paces = need == Need::paces;
  const std::optional<NodeId> node = node_of(holder);
  if (!node || holders_[holder].refusal || (holders_[holder].has_ended && need == Need::nothing)) return;
  if (holders_[holder].opened_at) {
    session_.send(*node, receipt_for(holder));
  } else {
    send_open(holder, *node);
  }
}

void OpenJob::note_ended(HolderId holder, bool has_more_to_do) {
  Holder& state = holders_[holder];
  state.has_ended = true;
  state.opened_at.reset();
  if (has_more_to_do) state.receipt_due = session_.now();
}

void OpenJob::publish_due(Need need) {
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    if (is_receipt_due(holder)) publish(holder, need);
  }
}

void OpenJob::note_rebuilt(std::span<const std::size_t> blocks) const {
  for (HolderId holder = 0; holder < blocks.size() && session_.call != nullptr; ++holder) {
    if (blocks[holder] > 0) session_.call->note_rebuilt(holders().names[holder], blocks[holder]);
  }
}

bool OpenJob::is_receipt_due(HolderId holder) const { return session_.now() >= holders_[holder].receipt_due; }

bool OpenJob::is_any_receipt_due() const {
  return std::ranges::any_of(holders_, [&](const Holder& state) { return session_.now() >= state.receipt_due; });
}

Progress OpenJob::progress_at_best() const {
  Progress best = progress;
  for (HolderId holder = 0; holder < holders_.size(); ++holder)
    best.paces[holder].lost = !node_of(holder) || holders_[holder].refusal;
  return best;
}

std::set<NodeId> OpenJob::refusers(std::optional<Refusal::Reason> reason) const {
  std::set<NodeId> nodes;
  for (HolderId holder = 0; holder < holders_.size(); ++holder) {
    const std::optional<NodeId>& node = holders().nodes[holder];
    const std::optional<Refusal>& refusal = holders_[holder].refusal;
    if (node && refusal && refusal->reason == reason.value_or(refusal->reason)) nodes.insert(*node);
  }
  return nodes;
}

std::string OpenJob::describe_loss(HolderId holder) const {
  const std::optional<NodeId>& node = holders().nodes[holder];
  const std::optional<Refusal>& refusal = holders_[holder].refusal;
  if (!node) return fmt::format("\n  {}: it is not in the cluster file", holders().names[holder]);
  if (progress.paces[holder].lost)
    return session_.describe(*node, refusal ? refusal->text : session_.trouble_of(*node));
  const auto is_its = [&](BlockId block) { return holders().layout.holder_of[block] == holder; };
  const auto damaged = static_cast<std::size_t>(std::ranges::count_if(progress.damaged, is_its));
  return damaged == 0 ? "" : session_.describe(*node, "it holds " + format_count(damaged, "damaged block"));
}

std::string OpenJob::describe_lost() const {
  std::string text;
  for (HolderId holder = 0; holder < holders_.size(); ++holder) text += describe_loss(holder);
  return text;
}

std::optional<NodeId> OpenJob::node_of(HolderId holder) const {
  return plan_.left_out.contains(holder) ? std::nullopt : holders().nodes[holder];
}

void OpenJob::send_open(HolderId holder, NodeId node) {
  const JobSpec spec = plan_.spec_for(holder);
  // An agent that has not answered earlier messages must pull the input, or copies would pile up on a slow link.
  const bool is_inline = input_of(spec).bytes > 0 &&
                         plan_.input_for(holder).size() <= session_.settings().inline_bytes &&
                         !holders_[holder].opened_at && !session_.awaits(node);
  holders_[holder].opened_at = session_.now();
  holders_[holder].has_ended = false;
  if (is_inline) holders_[holder].service.inline_bytes += plan_.input_for(holder).size();
  Open open{spec, piece_bytes(), receipt_for(holder), std::exchange(session_.turnarounds[node], {})};
  if (session_.call != nullptr) open.call = session_.call->tag();
  session_.send(node, std::move(open), is_inline ? plan_.input_for(holder) : Bytes());
}

Receipt OpenJob::receipt_for(HolderId holder) {
  const Holder& state = holders_[holder];
  return {.job = id_,
          .sequence = ++last_sequence_,
          .acknowledged = state.acknowledged,
          .progress = {progress.arrived, state.needs_paces ? progress.paces : ByHolder<Pace>(), progress.elapsed,
                       progress.wanted, progress.damaged}};
}

void OpenJob::serve(HolderId holder, NodeId node, const Pull& pull) {
  const Layout& layout = holders().layout;
  Encoder* encoder = pull.content == Content::new_blocks ? plan_.encoder : nullptr;
  const Chunking chunking = encoder != nullptr
                                ? Chunking::of_blocks(piece_bytes(), formats_of(layout, encoder->metadata()))
                                : Chunking{piece_bytes(), plan_.input_for(holder).size()};
  const auto exists = [&](const Piece& piece) {
    const BlockId block(piece.object);
    return piece.index < chunking.count(block) &&
           (encoder != nullptr ? layout.is_held_by(block, holder) && encoder->can_encode(layout, block) : block == 0);
  };
  if (!std::ranges::all_of(pull.pieces, exists)) return;
  std::vector<PieceGroup> groups = chunking.pack(pull.pieces);
  if (groups.size() > 4 * PullWindow::pieces_in_flight) return;
  if (groups.empty()) session_.send(node, answer_to(pull));
  std::vector<Bytes> payloads;
  for (const PieceGroup& group : groups) {
    const ByteRange first = chunking.range(group.pieces.front());
    payloads.push_back(encoder != nullptr ? Bytes::allocate(group.bytes)
                                          : plan_.input_for(holder).slice(first.offset, first.size));
  }
  const auto encode = [&](std::size_t group) {
    for (std::size_t filled = 0; const Piece& piece : groups[group].pieces) {
      const ByteRange range = chunking.range(piece);
      encoder->encode(layout, BlockId(piece.object), range.offset, payloads[group].slice(filled, range.size).span());
      filled += range.size;
    }
  };
  // The agents of a one-shot product may need this machine's other cores, while those of an upload only wait.
  const bool is_upload = encoder != nullptr && std::holds_alternative<UploadSpec>(plan_.spec_for(holder));
  if (encoder != nullptr)
    (is_upload && encoder->is_plain() ? session_.settings().for_each : in_turn)(groups.size(), encode);
  for (std::size_t group = 0; group < groups.size(); ++group) {
    moved_at_ = session_.now();
    session_.send(node, answer_to(pull, std::move(groups[group].pieces)), payloads[group]);
  }
}

void OpenJob::note(HolderId holder, const JobStatus& status) {
  Holder& state = holders_[holder];
  if (status.has_worked) moved_at_ = session_.now();
  if (status.sequence <= state.latest_status) return;
  state.latest_status = status.sequence;
  state.is_done = status.is_done;
  state.progress = status.progress;
  // Other holders must cover a damaged block with their parity, so all of them get a receipt at once.
  for (const BlockId block : status.damaged) {
    if (!holders().layout.is_held_by(block, holder) || !progress.damaged.insert(block).second) continue;
    for (Holder& other : holders_) other.receipt_due = session_.now();
  }
}

void OpenJob::note(HolderId holder, NodeId node, const Refusal& refusal) {
  Holder& state = holders_[holder];
  state.is_done = false;
  session_.require_permitted(node, refusal);
  if (refusal.reason == Refusal::Reason::busy) {
    moved_at_ = session_.now();  // the agent answers the next receipt with unknown_job, which triggers a new Open
  } else if (refusal.reason != Refusal::Reason::unknown_job) {
    state.refusal = refusal;
  } else if (state.has_ended) {
    return;  // a receipt has crossed its final Results, and note_ended() has seen to any further work
  } else if (state.opened_at < session_.now() - timing::reopen_period) {  // a recent Open may still be on its way
    send_open(holder, node);
  } else {
    state.receipt_due = std::min(state.receipt_due, session_.now() + (timing::reopen_period / 10));
  }
}

}  // namespace prorata
