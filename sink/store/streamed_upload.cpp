#include "sink/store/streamed_upload.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/lasting_shares.hpp"
#include "sink/catalog/rebalance.hpp"

namespace prorata {
namespace {

constexpr std::size_t chunks_guessed = 8;  // in a matrix of unknown size, for choosing the size of its blocks

}  // namespace

Task<std::size_t> StreamedUpload::add(MatrixView chunk) {
  if (!encoder_ && !entry_.is_sparse()) co_await plan(chunk.rows);
  chunk.rows -= chunk.rows % (planned_.block_rows * planned_.code.k);
  co_await send(chunk, false);
  co_return chunk.rows;
}

Task<NewSegment> StreamedUpload::finish(MatrixView rest, const Commit& commit) {
  co_await send(rest, true);
  std::optional<int> can_lose;
  if (coordinator_.is_complete()) can_lose = co_await commit(coordinator_, entry_);
  if (can_lose) co_return committed(entry_, *can_lose, coordinator_, assignment_);
  NewSegment written = co_await rebuild(commit);
  co_return written;
}

Task<void> StreamedUpload::agree(std::size_t rows) {
  const LastingRequest request{.rows_expected = rows};
  assignment_ = co_await agree_on_lasting_shares(session_, entry_, request);
  if (assignment_.nodes.empty()) fail_upload(entry_, " no agent took part");
}

Task<void> StreamedUpload::plan(std::size_t chunk_rows) {
  co_await agree(std::max(rows_expected_, chunk_rows));
  LayoutRequest request = layout_request(entry_, std::max(rows_expected_, chunk_rows), entry_.columns);
  request.stripe_rows_max = chunk_rows;
  request.has_more = rows_expected_ == 0;
  for (const Offer& offer : assignment_.offers) request.rows_max += offer.room / request.row_bytes.data;
  request.rows_max = std::min(request.rows_max, rows_expected_ > 0 ? 2 * rows_expected_ : limits::dimension);
  if (rows_expected_ == 0) request.rows = std::clamp(request.rows_max / 8, chunk_rows, chunks_guessed * chunk_rows);
  planned_ = lay_out(session_, assignment_, request, manifest_bytes(request.rows));
  if (rows_expected_ == 0) planned_.truncate(0);
}

// How many rows there will be says little about the size of a sparse matrix, so only its first chunk is planned.
Task<void> StreamedUpload::plan_sparse(const Encoder& first) {
  co_await agree(entry_.rows);
  LayoutRequest request = layout_request(entry_, first.rows(), entry_.columns);
  request.has_more = true;
  request.sparse = first.sparse_sizes();
  planned_ = lay_out(session_, assignment_, request, manifest_bytes(request.rows));
  planned_.truncate(0);
}

Task<void> StreamedUpload::send(MatrixView rows, bool is_last) {
  const bool is_first = !encoder_;
  entry_.rows += rows.rows;
  if (entry_.sparse_entries) *entry_.sparse_entries += entry_count(rows);
  if (!encoder_)
    encoder_.emplace(RowSelection{rows}, entry_.precision, entry_.storage, session_.new_seed(), Encoder::Extent::start);
  Encoder& encoder = *encoder_;
  if (is_first) encoder.find_moments(entry_.orientation);
  encoder.continue_with(rows);
  if (is_first && entry_.is_sparse()) {
    encoder.cut_long_rows();
    co_await plan_sparse(encoder);
  }
  Layout layout = layout_of(encoder, is_last);
  while (encoder.scan_more(session_.settings().for_each)) co_await session_.yield();
  require_few_special_entries(entry_, encoder.metadata());
  if (is_last) encoder.finish();
  // The jobs before the last need only the types and the width.
  const MatrixMetadata& known = encoder.metadata();
  Manifest manifest{
      .layout = std::move(layout),
      .metadata = is_last ? known : MatrixMetadata{known.precision, known.packing, known.columns, {}, {}, {}, {}}};
  coordinator_.extend(std::move(manifest), assignment_, encoder, is_last);
  const bool is_filled = co_await coordinator_.fill(nullptr, planned_.code.r);
  // Rebuilding would hide a broken disk, and would not find the memory that a holder lacks.
  if (!is_filled || !coordinator_.refusers(Refusal::Reason::no_disk).empty() ||
      !coordinator_.refusers(Refusal::Reason::no_memory).empty())
    fail_upload(entry_, coordinator_.losses());
  if (!keeping_open_) keeping_open_.emplace(session_, coordinator_.keep_open());
}

Layout StreamedUpload::layout_of(const Encoder& encoder, bool is_last) {
  const std::size_t rows = encoder.rows();
  LayoutRequest request = layout_request(entry_, rows, entry_.columns);
  request.has_more = !is_last;
  request.sparse = encoder.sparse_sizes();
  std::vector<Offer> offers = assignment_.offers;
  for (Offer& offer : offers) offer.room = minus_or_zero(offer.room, manifest_bytes(rows));
  if (const std::optional<Shortfall> missing = grow_layout(planned_, request, offers)) {
    const LayoutRequest so_far{
        .rows = 1, .row_bytes = {data_bytes_of(entry_)}, .tolerate = request.tolerate, .has_more = !is_last};
    fail_for_memory(session_, assignment_, so_far, *missing, 0);
  }
  if (planned_.blocks() > limits::blocks) {
    throw InputError(fmt::format("{} has grown beyond {} blocks; put a part of it, and append the rest",
                                 quote(entry_.name), limits::blocks));
  }
  Layout layout = planned_;
  layout.truncate(rows);
  return layout;
}

// An estimate from above, unless there are many special entries.
std::size_t StreamedUpload::manifest_bytes(std::size_t rows) const {
  const std::size_t data_bytes =
      entry_.is_sparse() ? data_bytes_of(entry_) : saturating_product({rows, entry_.columns, size_of(entry_.storage)});
  const std::size_t lines = entry_.orientation.is_by_columns ? rows : entry_.columns;
  const std::size_t in_any_kind = (are_moments_worth_keeping(lines, data_bytes) ? lines * moments_bytes : 0) +
                                  (session_.settings().piece_bytes / 256);
  const std::size_t of_checksums = entry_.columns * sizeof(Checksums);
  if (entry_.is_sparse())
    return std::min(of_checksums, data_bytes / 8) + (3 * rows) + (4 * planned_.blocks()) + in_any_kind;
  return std::min(of_checksums, std::max(64 * kibibyte, data_bytes / 2)) +
         (is_integer(entry_.storage) ? rows / 8 : 2 * rows) + (2 * planned_.blocks()) + in_any_kind;
}

// Lays the upload out again on the agents that are left, as a repair would.
Task<NewSegment> StreamedUpload::rebuild(const Commit& commit) {
  std::string losses = coordinator_.losses();
  for (std::size_t attempt = 0; attempt < CommitCoordinator::attempts_max; ++attempt) {
    const LastingRequest request{.rows_expected = entry_.rows};
    Assignment holders = co_await agree_on_lasting_shares(session_, entry_, request);
    const SourcePart source = coordinator_.as_source(attempt == 0);
    if (holders.nodes.empty() || source.surviving.can_lose() < 0) break;
    const Move move = plan_move(session_, source, coordinator_.manifest(0).metadata, holders, entry_.tolerate, 1);
    CommitCoordinator again(session_);
    again.add(move.manifest, holders, source);
    const bool is_filled = co_await again.fill("moving blocks");
    Entry entry = entry_;
    entry.was_rebuilt = entry.was_rebuilt || (source.surviving.data_lost() > 0 && !entry.is_rebuilt_exactly());
    std::optional<int> can_lose;
    if (is_filled) can_lose = co_await commit(again, entry);
    if (can_lose) co_return committed(entry, *can_lose, again, holders);
    losses = again.losses();
  }
  // Holders that have prepared the first layout may have settled it by now.
  if (entry_.parts.empty() || entry_.is_append()) fail_upload(entry_, losses);
  throw ClusterError(
      fmt::format("agents were lost as {} was committed, so it may be the old version or the new one; put it again:{}",
                  quote(entry_.name), losses));
}

}  // namespace prorata
