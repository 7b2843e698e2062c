#include "sink/catalog/commit_coordinator.hpp"

#include <algorithm>

#include "sink/catalog/catalog.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {

namespace {

// The holders that keep a manifest. All do, unless that would add much to the blocks. Then it goes to r + 1 holders of
// the first stripe, so that a part which has enough blocks left also has its manifest.
std::vector<HolderId> manifest_holders(const Layout& layout, std::size_t manifest_bytes, std::size_t block_bytes) {
  const bool is_small = manifest_bytes <= 64 * kibibyte || manifest_bytes * layout.holders <= block_bytes / 64;
  std::vector<HolderId> holders(is_small ? layout.holders : layout.code.r + 1);
  for (std::size_t i = 0; i < holders.size(); ++i) holders[i] = is_small ? HolderId(i) : layout.holder_of[BlockId(i)];
  return holders;
}

}  // namespace

void CommitCoordinator::add(Manifest manifest, const Assignment& holders, std::variant<Encoder*, SourcePart> from) {
  const Bytes encoded = encode_manifest(manifest);
  const Manifest& kept = manifests_.emplace_back(std::move(manifest));
  const Layout& layout = kept.layout;
  Encoder* encoder = std::holds_alternative<Encoder*>(from) ? std::get<Encoder*>(from) : nullptr;
  const BlockFormats formats = formats_of(layout, kept.metadata);
  const std::size_t block_bytes =
      layout.stripes() * ((layout.code.k * formats.data.bytes()) + (layout.code.r * formats.parity.bytes()));
  const std::vector<HolderId> keepers = manifest_holders(layout, encoded.size(), block_bytes);
  const auto spec_for = [&kept, from = std::move(from), keepers, size = encoded.size()](HolderId holder) -> JobSpec {
    const std::size_t bytes = std::ranges::count(keepers, holder) > 0 ? size : 0;
    const ShardShape shape = shape_of(kept.layout, holder, kept.metadata);
    if (const auto* source = std::get_if<SourcePart>(&from)) return RelayoutSpec{shape, bytes, *source};
    return UploadSpec{shape, bytes};
  };
  const std::size_t piece_bytes =
      encoder != nullptr ? session_.settings().piece_bytes : session_.settings().peer_piece_bytes();
  const OpenJob& job = jobs_.emplace_back(
      session_, JobPlan{Holders::at(session_, layout, holders.nodes), spec_for, piece_bytes, encoded, encoder});
  parts_.push_back({.id = job.id(),
                    .manifest_bytes = encoded.size(),
                    .manifest_hash = hash_of(encoded.span()),
                    .code = layout.code,
                    .holders = job.holders().names,
                    .shares = holders.claims(),
                    .bytes = block_bytes + (keepers.size() * encoded.size())});
  if (keepers.size() == layout.holders) return;
  for (const HolderId keeper : keepers) parts_.back().manifest_holders.push_back(job.holders().names[keeper]);
}

Task<bool> CommitCoordinator::fill(const char* phase) {
  for (;;) {
    bool is_done = true;
    double fraction = 1;
    for (OpenJob& job : jobs_) {
      job.refresh();
      if (std::ranges::any_of(job.progress.paces, &Pace::lost)) co_return false;
      job.publish_due();
      for (HolderId holder = 0; holder < job.holders().layout.holders; ++holder) {
        is_done = is_done && job.is_done(holder);
        fraction = std::min(fraction, job.fraction_done(holder));
      }
    }
    if (is_done) co_return true;
    session_.activity = {.phase = phase, .fraction = fraction};
    const std::vector<NodeMessage> messages = co_await session_.wait_until(session_.now() + timing::progress_period);
    for (const NodeMessage& incoming : messages) {
      for (OpenJob& job : jobs_) job.take(incoming);
    }
  }
}

Task<std::optional<int>> CommitCoordinator::commit(Entry& entry) {
  entry.parts = parts_;
  session_.checkpoint();
  session_.activity = {.phase = "committing"};
  const bool is_prepared = co_await prepare(session_, entry);
  for (OpenJob& job : jobs_) job.refresh();
  if (!is_prepared) co_return std::nullopt;
  // Once any agent commits, the previous entry is gone, so no Close may tell a holder to drop the new blocks.
  for (OpenJob& job : jobs_) job.release();
  const std::optional<int> can_lose = co_await publish(session_, entry);
  co_return can_lose;
}

std::string CommitCoordinator::losses() const {
  for (const OpenJob& job : jobs_) {
    if (std::string losses = job.describe_lost(); !losses.empty()) return losses;
  }
  return " the holders had stopped waiting for this client";
}

std::set<NodeId> CommitCoordinator::refusers(std::optional<Refusal::Reason> reason) const {
  std::set<NodeId> nodes;
  for (const OpenJob& job : jobs_) nodes.merge(job.refusers(reason));
  return nodes;
}

Task<Assignment> agree_on_lasting_shares(Session& session, std::size_t rows, std::size_t columns,
                                         std::set<NodeId> excluded) {
  // A stored layout lasts, so the sink waits longer for agreement than in a one-shot job.
  const Proposal proposal{.message = {.request = {}, .demand = work_of(rows, columns, 1), .kind = {}},
                          .grace = timing::lasting_grace,
                          .excluded = std::move(excluded)};
  Assignment assignment = co_await agree_on_shares(session, proposal);
  assignment.warn_of_silent_nodes(session);
  co_return assignment;
}

}  // namespace prorata
