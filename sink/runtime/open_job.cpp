#include "sink/runtime/open_job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "sink/runtime/timing.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

std::optional<Stamp> job_of(const NodeMessage& incoming) {
  if (const auto* pull = incoming.as<Pull>()) return pull->job;
  if (const auto* results = incoming.as<Pieces>()) return results->job;
  if (const auto* refusal = incoming.as<Refusal>()) return refusal->job;
  return std::nullopt;
}

}  // namespace

OpenJob::OpenJob(Session& session, JobSpec spec, Wanted wanted)
    : progress{.arrived = std::vector<bool>(spec.layout.blocks()),
               .paces = std::vector<Pace>(spec.layout.holders),
               .elapsed = 0,
               .wanted = wanted},
      session_(session),
      spec_(std::move(spec)),
      id_(session.new_stamp()),
      started_(session.now()),
      moved_at_(started_),
      holders_(spec_.layout.holders) {}

OpenJob::~OpenJob() {
  for (const std::optional<std::size_t>& node : spec_.nodes) {
    if (node && !is_released_) session_.send(*node, Close{.job = id_, .ending = ending});
  }
}

std::optional<std::size_t> OpenJob::take(const NodeMessage& incoming) {
  const auto holder = static_cast<std::size_t>(std::ranges::find(spec_.nodes, incoming.node) - spec_.nodes.begin());
  if (job_of(incoming) != id_ || holder == holders_.size()) return std::nullopt;
  Holder& state = holders_[holder];
  if (std::exchange(state.incarnation, incoming.message.sender.id) != incoming.message.sender.id)
    state.acknowledged = state.latest_pull = 0;

  if (const auto* results = incoming.as<Pieces>()) {
    state.acknowledged = std::max(state.acknowledged, results->sequence);
    if (results->wants_receipt) state.receipt_due = session_.now();
    if (!results->pieces.empty()) moved_at_ = session_.now();
    return holder;
  }
  if (const auto* pull = incoming.as<Pull>()) serve(holder, incoming.node, *pull);
  if (const auto* refusal = incoming.as<Refusal>()) note(holder, incoming.node, *refusal);
  return std::nullopt;
}

void OpenJob::refresh() {
  if (session_.now() - moved_at_ > timing::stall_max) {
    throw ClusterError(fmt::format("the agents answer, but none has made progress for {:g} minutes; look at their logs",
                                   to_seconds(timing::stall_max) / 60));
  }
  progress.elapsed = to_seconds(session_.now() - started_);
  for (std::size_t holder = 0; holder < holders_.size(); ++holder) {
    const std::optional<std::size_t>& node = spec_.nodes[holder];
    progress.paces[holder].lost = !node || holders_[holder].refusal || session_.is_lost(*node);
  }
}

void OpenJob::publish(std::size_t holder) {
  holders_[holder].receipt_due = session_.now() + timing::job_tick;
  const std::optional<std::size_t>& node = spec_.nodes[holder];
  if (!node || holders_[holder].refusal) return;
  if (holders_[holder].opened_at) {
    session_.send(*node, receipt_for(holder));
  } else {
    send_open(holder, *node);
  }
}

void OpenJob::publish_due() {
  for (std::size_t holder = 0; holder < holders_.size(); ++holder) {
    if (is_receipt_due(holder)) publish(holder);
  }
}

std::size_t OpenJob::piece_bytes() const {
  if (spec_.relay) return spec_.relay->piece_bytes;
  // Between agents, a silent one must be told from a slow link.
  const std::size_t usual = session_.settings().piece_bytes;
  return spec_.right || std::holds_alternative<SourcePart>(spec_.blocks) ? std::min(usual, piece_bytes_max / 4) : usual;
}

bool OpenJob::is_receipt_due(std::size_t holder) const { return session_.now() >= holders_[holder].receipt_due; }

Progress OpenJob::progress_at_best() const {
  Progress best = progress;
  for (std::size_t holder = 0; holder < holders_.size(); ++holder)
    best.paces[holder].lost = !spec_.nodes[holder] || holders_[holder].refusal;
  return best;
}

std::set<std::size_t> OpenJob::refusers(std::optional<Refusal::Reason> reason) const {
  std::set<std::size_t> nodes;
  for (std::size_t holder = 0; holder < holders_.size(); ++holder) {
    const std::optional<std::size_t>& node = spec_.nodes[holder];
    const std::optional<Refusal>& refusal = holders_[holder].refusal;
    if (node && refusal && refusal->reason == reason.value_or(refusal->reason)) nodes.insert(*node);
  }
  return nodes;
}

std::string OpenJob::describe_lost() const {
  std::string text;
  for (std::size_t holder = 0; holder < holders_.size(); ++holder) {
    const std::optional<std::size_t>& node = spec_.nodes[holder];
    const auto is_its = [&](BlockId block) { return spec_.layout.holder_of[block] == holder; };
    if (!progress.paces[holder].lost) {
      const auto damaged = static_cast<std::size_t>(std::ranges::count_if(progress.damaged, is_its));
      if (node && damaged > 0) text += session_.describe(*node, "it holds " + format_count(damaged, "damaged block"));
      continue;
    }
    const std::optional<Refusal>& refusal = holders_[holder].refusal;
    text += node ? session_.describe(*node, refusal ? refusal->text : session_.trouble_of(*node))
                 : fmt::format("\n  {}: it is not in the cluster file", spec_.names[holder]);
  }
  return text;
}

void OpenJob::send_open(std::size_t holder, std::size_t node) {
  // An agent that is behind pulls it instead, or copies would pile up on a slow link.
  const bool is_inline = spec_.attachment.size() <= session_.settings().inline_bytes && !holders_[holder].opened_at &&
                         !session_.awaits(node);
  holders_[holder].opened_at = session_.now();
  Open open{.action = spec_.action,
            .blocks = {},
            .attachment_bytes = spec_.attachment.size(),
            .piece_bytes = piece_bytes(),
            .receipt = receipt_for(holder),
            .source = spec_.right,
            .upstream = spec_.relay ? spec_.relay->upstreams[holder] : std::nullopt,
            .arithmetic = spec_.arithmetic};
  if (spec_.right) open.ring = RingPlan{.holders = spec_.names, .panel_blocks = spec_.panel_blocks};
  if (const auto* part = std::get_if<Stamp>(&spec_.blocks)) {
    open.blocks = *part;
  } else if (const auto* source = std::get_if<SourcePart>(&spec_.blocks)) {
    open.blocks =
        ShardShape{.layout = spec_.layout, .holder = holder, .precision = source->precision, .depth = source->depth};
    open.source = *source;
  } else {
    const MatrixMetadata& metadata = std::get<Encoder*>(spec_.blocks)->metadata();
    open.blocks = ShardShape{
        .layout = spec_.layout, .holder = holder, .precision = metadata.precision, .depth = metadata.checksums.size()};
  }

  session_.send(node, std::move(open), is_inline ? spec_.attachment : Bytes());
}

Receipt OpenJob::receipt_for(std::size_t holder) {
  return {
      .job = id_, .sequence = ++last_sequence_, .acknowledged = holders_[holder].acknowledged, .progress = progress};
}

void OpenJob::serve(std::size_t holder, std::size_t node, const Pull& pull) {
  if (Holder& state = holders_[holder]; pull.sequence > state.latest_pull) {  // or else its news is stale
    state.latest_pull = pull.sequence;
    state.is_done = pull.is_done;
    state.progress = pull.progress;
    note_damage(holder, pull.damaged);
  }
  if (pull.has_worked || !pull.pieces.empty()) moved_at_ = session_.now();
  Encoder* encoder = std::holds_alternative<Encoder*>(spec_.blocks) ? std::get<Encoder*>(spec_.blocks) : nullptr;
  const Layout& layout = spec_.layout;
  const Chunking chunking{.piece_bytes = piece_bytes(),
                          .block_bytes = encoder != nullptr ? layout.block_rows * encoder->row_bytes() : 0,
                          .attachment_bytes = spec_.attachment.size()};
  const auto exists = [&](const Piece& piece) {
    const bool is_its_block = piece.block < layout.blocks() && layout.holder_of[piece.block] == holder;
    return (piece.block == attachment || is_its_block) && piece.index < chunking.count(piece.block);
  };
  if (!std::ranges::all_of(pull.pieces, exists)) return;

  std::vector<PieceGroup> groups = pack(chunking, pull.pieces);
  if (groups.empty()) groups.emplace_back();  // shows the agent that earlier pulls have been answered
  if (groups.size() > 4 * Requests::pieces_in_flight) return;
  for (PieceGroup& group : groups) {
    Bytes payload;
    if (!group.pieces.empty() && group.pieces.front().block == attachment) {
      payload = spec_.attachment.slice(chunking.extent(group.pieces.front()).offset, group.bytes);
    } else if (encoder != nullptr) {
      payload = Bytes::allocate(group.bytes);
      std::size_t filled = 0;
      for (const Piece& piece : group.pieces) {
        const Extent extent = chunking.extent(piece);
        encoder->encode(layout, piece.block, extent.offset, payload.slice(filled, extent.size).span());
        filled += extent.size;
      }
    }
    session_.send(node, Pieces{.job = id_, .sequence = pull.sequence, .pieces = std::move(group.pieces)}, payload);
  }
}

// Others must make up for a damaged block with their parity, so all hear of it at once.
void OpenJob::note_damage(std::size_t holder, std::span<const BlockId> blocks) {
  for (const BlockId block : blocks) {
    const bool is_its_block = block < spec_.layout.blocks() && spec_.layout.holder_of[block] == holder;
    if (!is_its_block || !progress.damaged.insert(block).second) continue;
    for (Holder& other : holders_) other.receipt_due = session_.now();
  }
}

void OpenJob::note(std::size_t holder, std::size_t node, const Refusal& refusal) {
  Holder& state = holders_[holder];
  state.is_done = false;
  if (refusal.reason == Refusal::Reason::busy) {
    moved_at_ = session_.now();  // the next receipt will earn an unknown_job, and that another Open
  } else if (refusal.reason != Refusal::Reason::unknown_job) {
    state.refusal = refusal;
  } else if (state.opened_at < session_.now() - timing::reopen_period) {  // or else the receipt merely overtook it
    send_open(holder, node);
  } else {
    state.receipt_due = std::min(state.receipt_due, session_.now() + (timing::reopen_period / 10));
  }
}

JobSpec upload_spec(const Session& session, Action action, const Layout& layout, std::span<const std::size_t> nodes,
                    decltype(JobSpec::blocks) from, Bytes attached) {
  JobSpec spec{.action = action,
               .layout = layout,
               .nodes = {nodes.begin(), nodes.end()},
               .names = {},
               .blocks = std::move(from),
               .attachment = std::move(attached)};
  for (const std::size_t node : nodes) spec.names.push_back(session.settings().nodes[node].name);
  return spec;
}

}  // namespace prorata
