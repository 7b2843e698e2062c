#include "sink/catalog/commit_coordinator.hpp"

#include <algorithm>

#include "sink/catalog/catalog.hpp"
#include "sink/catalog/manifest_download.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {

namespace {

// The holders that keep a manifest. All do, unless that would add much to the blocks. Then it goes to r + 1 holders of
// the first stripe, so that a part which has enough blocks left also has its manifest.
std::vector<HolderId> manifest_holders(const Layout& layout, std::size_t manifest_bytes, std::size_t block_bytes) {
  const bool is_small =
      (manifest_bytes <= 64 * kibibyte && !layout.is_sparse()) || manifest_bytes * layout.holders <= block_bytes / 64;
  std::vector<HolderId> holders(is_small ? layout.holders : layout.code.r + 1);
  for (std::size_t i = 0; i < holders.size(); ++i) holders[i] = is_small ? HolderId(i) : layout.holder_of[BlockId(i)];
  return holders;
}

}  // namespace

void CommitCoordinator::add(Manifest manifest, const Assignment& holders, std::variant<Encoder*, SourcePart> from) {
  if (auto* source = std::get_if<SourcePart>(&from)) {
    open(std::move(manifest), holders, RelayoutSpec{.blocks = {}, .source = std::move(*source)}, nullptr);
  } else {
    open(std::move(manifest), holders, UploadSpec{}, std::get<Encoder*>(from));
  }
}

void CommitCoordinator::extend(Manifest manifest, const Assignment& holders, Encoder& encoder, bool is_last) {
  const auto earlier = parts_.empty() ? std::nullopt : std::optional(parts_.back().id);
  parts_.clear();
  open(std::move(manifest), holders, UploadSpec{.blocks = {}, .continues = earlier, .is_last = is_last}, &encoder);
}

void CommitCoordinator::open(Manifest manifest, const Assignment& holders, std::variant<UploadSpec, RelayoutSpec> spec,
                             Encoder* encoder) {
  const auto* upload = std::get_if<UploadSpec>(&spec);
  const Bytes encoded = upload == nullptr || upload->is_last ? encode_manifest(manifest) : Bytes();
  const Manifest& kept = manifests_.emplace_back(std::move(manifest));
  const Layout& layout = kept.layout;
  const BlockFormats formats = formats_of(layout, kept.metadata);
  const std::size_t block_bytes =
      layout.stripes() * ((layout.code.k * formats.data.bytes()) + (layout.code.r * formats.parity.bytes()));
  const std::vector<HolderId> keepers = manifest_holders(layout, encoded.size(), block_bytes);
  const auto spec_for = [&kept, spec = std::move(spec), keepers, size = encoded.size()](HolderId holder) {
    const auto complete = [&](auto kind) {
      kind.blocks = shape_of(kept.layout, holder, kept.metadata);
      kind.manifest_bytes = std::ranges::count(keepers, holder) > 0 ? size : 0;
      return JobSpec(std::move(kind));
    };
    return std::visit(complete, spec);
  };
  const std::size_t piece_bytes =
      encoder != nullptr ? session_.settings().upload_piece_bytes : session_.settings().peer_piece_bytes();
  const OpenJob& job = jobs_.emplace_back(
      session_,
      JobPlan{Holders::at(session_, layout, holders.nodes), spec_for, piece_bytes, {encoded}, encoder, lost_});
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

Task<bool> CommitCoordinator::fill(const char* phase, std::size_t tolerated) {
  // A job that extend() has replaced stays open until the holders have taken over its blocks.
  const auto current = std::ranges::subrange(jobs_.end() - std::ssize(parts_), jobs_.end());
  for (;;) {
    std::optional<double> fraction;
    for (OpenJob& job : current) {
      note_lost(job);
      if (const std::optional<double> own = fraction_done(job)) fraction = std::min(fraction.value_or(1), *own);
    }
    if (lost_.size() > tolerated) co_return false;
    for (OpenJob& job : jobs_) job.publish_due();
    if (!fraction) break;
    if (phase != nullptr) session_.activity = {.phase = phase, .fraction = *fraction};
    const std::vector<NodeMessage> messages = co_await session_.wait_until(session_.now() + timing::progress_period);
    for (const NodeMessage& incoming : messages) {
      for (OpenJob& job : current) job.take(incoming);
    }
  }
  for (; jobs_.size() > parts_.size(); manifests_.pop_front()) jobs_.pop_front();
  restarted_.clear();  // the holders that are not lost have just said that they have their blocks
  co_return true;
}

// It serves no Pull, since an encoder may no longer have the rows.
Task<void> CommitCoordinator::keep_open() {
  for (;;) {
    for (OpenJob& job : jobs_) job.publish_due();
    const std::vector<NodeMessage> messages = co_await session_.wait_until(never);
    for (const NodeMessage& incoming : messages) {
      if (const std::optional<HolderId> holder = jobs_.back().restarted_sender_of(incoming)) restarted_.insert(*holder);
    }
  }
}

void CommitCoordinator::release() {
  for (OpenJob& job : jobs_) job.release();
}

void CommitCoordinator::note_lost(OpenJob& job) {
  job.refresh();
  for (HolderId holder = 0; holder < job.holders().layout.holders; ++holder) {
    if (job.progress.paces[holder].lost && lost_.insert(holder).second) losses_ += job.describe_loss(holder);
  }
}

// Of the holder that is furthest behind, or nullopt if all that are not lost are done.
std::optional<double> CommitCoordinator::fraction_done(const OpenJob& job) const {
  std::optional<double> least;
  for (HolderId holder = 0; holder < job.holders().layout.holders; ++holder) {
    if (!lost_.contains(holder) && !job.is_done(holder)) least = std::min(least.value_or(1), job.fraction_done(holder));
  }
  return least;
}

SourcePart CommitCoordinator::as_source(bool counts_on_the_restarted) {
  note_lost(jobs_.back());
  if (!counts_on_the_restarted) lost_.merge(restarted_);
  SourcePart source = whole_source(parts_.back(), manifests_.back());
  for (const HolderId holder : lost_) source.surviving.lose(holder);
  return source;
}

Task<std::optional<int>> CommitCoordinator::commit(Entry& entry) {
  entry.parts = parts_;
  session_.checkpoint();
  session_.activity = {.phase = "committing"};
  const bool is_prepared = co_await prepare(session_, entry);
  for (OpenJob& job : jobs_) note_lost(job);
  if (!is_prepared) co_return std::nullopt;
  release();
  const std::optional<int> can_lose = co_await publish(session_, entry);
  co_return can_lose;
}

std::string CommitCoordinator::losses() const {
  return losses_.empty() ? " the holders had stopped waiting for this client" : losses_;
}

std::set<NodeId> CommitCoordinator::refusers(std::optional<Refusal::Reason> reason) const {
  std::set<NodeId> nodes;
  for (const OpenJob& job : jobs_) nodes.merge(job.refusers(reason));
  return nodes;
}

}  // namespace prorata
