#include "sink/store/upload.hpp"

#include <fmt/format.h>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "compute/blocks/sparse.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/lasting_shares.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {
namespace {

// Holders need room for the manifest too, whose size in turn depends a little on the layout.
Manifest plan_part(const Session& session, const Entry& entry, const Encoder& encoder, Assignment& assignment) {
  Manifest manifest{.layout = {}, .metadata = encoder.metadata()};
  LayoutRequest request = layout_request(entry, encoder.rows(), manifest.metadata.columns);
  request.sparse = encoder.sparse_sizes();
  manifest.layout.code.r = entry.tolerate;  // on which the manifest's contents depend
  for (std::size_t reserved = 0, size = 1; size > reserved; size = encode_manifest(manifest).size()) {
    reserved = size + 64;
    manifest.layout = lay_out(session, assignment, request, reserved, entry.has_transpose ? 2 : 1);
  }
  return manifest;
}

Task<std::vector<Encoder>> scan_parts(Session& session, const Entry& entry, MatrixView a, MatrixView transpose) {
  std::vector<Encoder> encoders;
  for (std::size_t part = 0; part < (entry.has_transpose ? 2U : 1U); ++part) {
    Encoder encoder({.matrix = part == 0 ? a : transpose}, entry.precision, entry.storage, session.new_seed());
    if (entry.is_sparse()) encoder.cut_long_rows();
    if (part == 0) encoder.find_moments(entry.orientation);
    co_await finish_scan(session, encoder, limits::special_entries);
    require_few_special_entries(entry, encoder.metadata());
    encoders.push_back(std::move(encoder));
  }
  co_return encoders;
}

}  // namespace

Task<NewSegment> upload_whole(Session& session, Entry entry, MatrixView rows, const Commit& commit) {
  entry.rows = rows.rows;
  if (entry.is_sparse()) entry.sparse_entries = entry_count(rows);
  const HeldView transpose = entry.has_transpose ? by_rows(rows.transposed()) : HeldView();
  std::vector<Encoder> encoders = co_await scan_parts(session, entry, rows, transpose.view);
  LastingRequest request;
  std::string losses;
  for (std::size_t attempt = 0; attempt < CommitCoordinator::attempts_max; ++attempt) {
    entry.parts.clear();  // of an attempt that failed
    Assignment assignment = co_await agree_on_lasting_shares(session, entry, request);
    if (assignment.nodes.empty()) break;
    CommitCoordinator coordinator(session);
    for (Encoder& encoder : encoders)
      coordinator.add(plan_part(session, entry, encoder, assignment), assignment, &encoder);
    const bool is_filled = co_await coordinator.fill("uploading");
    std::optional<int> can_lose;
    if (is_filled) can_lose = co_await commit(coordinator, entry);
    if (can_lose) {
      NewSegment written = committed(entry, *can_lose, coordinator, assignment);
      if (std::optional<std::string> rounded = encoders.front().warning()) add_caveat(written, *rounded);
      co_return written;
    }
    losses = coordinator.losses();
    if (!coordinator.refusers(Refusal::Reason::no_disk).empty()) break;  // a retry would hide the broken disk
    request.excluded.merge(coordinator.refusers());
  }
  fail_upload(entry, losses);
}

Entry like(const Entry& segment) {
  return {.name = segment.name,
          .version = segment.version,
          .precision = segment.precision,
          .columns = segment.columns,
          .parts = {},
          .tolerate = segment.tolerate,
          .storage = segment.storage,
          .orientation = segment.orientation,
          .sparse_entries = segment.is_sparse() ? std::optional<std::size_t>(0) : std::nullopt,
          .link_discounts = segment.link_discounts};
}

NewSegment committed(const Entry& entry, int can_lose, const CommitCoordinator& coordinator,
                     const Assignment& holders) {
  NewSegment written{.entry = entry, .can_lose = can_lose, .warnings = holders.warnings};
  for (std::size_t part = 0; part < entry.parts.size(); ++part) written.manifests.push_back(coordinator.manifest(part));
  return written;
}

std::size_t data_bytes_of(const Entry& segment) {
  if (segment.sparse_entries) return SparseBlock::bytes_for(segment.storage, segment.rows, *segment.sparse_entries);
  return saturating_product({segment.rows, segment.columns, size_of(segment.storage)});
}

LayoutRequest layout_request(const Entry& entry, std::size_t rows, std::size_t columns) {
  return {.rows = rows,
          .row_bytes = row_bytes_of(entry.storage, entry.precision, columns),
          .tolerate = entry.tolerate,
          .is_integer = is_integer(entry.storage)};
}

void require_few_special_entries(const Entry& entry, const MatrixMetadata& metadata) {
  if (metadata.special_entries.size() <= limits::special_entries) return;
  throw InputError(fmt::format("{} has more than {} entries that are not finite; replace them", quote(entry.name),
                               limits::special_entries));
}

void fail_upload(const Entry& entry, const std::string& losses) {
  throw ClusterError(fmt::format("{} could not be uploaded, and what was stored stays; at the last attempt:{}",
                                 quote(entry.name), losses));
}

}  // namespace prorata
