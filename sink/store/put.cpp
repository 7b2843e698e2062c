#include "sink/store/put.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/store/pieces.hpp"
#include "sink/store/segment_writer.hpp"

namespace prorata {
namespace {

Task<std::shared_ptr<Stored>> put_empty(Session& session, Entry entry, std::size_t rows) {
  co_await look_up(session, entry.name);
  Poll<Probe, Status> poll(session, {});
  co_await poll.hear_all(timing::hint_patience);
  entry.rows = rows;
  entry.version = session.new_stamp();
  // Only a holder of the first append can vote on it.
  for (NodeId node = 0; node < session.size(); ++node) {
    const std::optional<Status>& status = poll.answers()[node];
    if (!status || status->storing == Storing::yes) entry.voters.push_back(session.settings().nodes[node].name);
  }
  const std::optional<int> can_lose = co_await publish(session, entry);
  co_return handle_on({.entry = std::move(entry), .can_lose = can_lose.value_or(-1)});
}

}  // namespace

Entry new_entry(const Session& session, std::string name, const MatrixView& first, const PutOptions& options) {
  const Precision precision = options.dtype.value_or(first.precision);
  const Storage storage = options.storage.value_or(default_storage(first, precision));
  const Orientation orientation{.is_by_columns = options.axis == 1,
                                .is_complex = options.is_complex || first.is_complex};
  const std::size_t columns =
      (orientation.is_by_columns ? first.rows : first.columns) * (orientation.is_complex ? 2 : 1);
  require_storage_type(storage);
  require_matrix_name(name);
  require_within_limits(first);
  require_within_limits({.rows = 1, .columns = columns});
  if (options.axis != 0 && options.axis != 1)
    throw InputError("the axis must be 0, for groups of rows, or 1, for groups of columns");
  return {.name = std::move(name),
          .version = {},
          .precision = precision,
          .columns = columns,
          .parts = {},
          .has_transpose = options.with_transpose,
          .tolerate = session.settings().tolerate,
          .storage = storage,
          .orientation = orientation,
          .sparse_entries =
              options.sparse.value_or(first.sparse.has_value()) ? std::optional<std::size_t>(0) : std::nullopt};
}

Commit as_new_version(Session& session) {
  return [&session](CommitCoordinator& filled, Entry& entry) {
    entry.version = session.new_stamp();
    return filled.commit(entry);
  };
}

Task<std::shared_ptr<Stored>> put(Session& session, std::string name, MatrixView a, PutOptions options) {
  require_within_limits(a);
  // Adding up duplicates may widen the type, so this comes first.
  const HeldView held = by_rows(options.axis == 1 ? a.transposed() : a);
  a = options.axis == 1 ? held.view.transposed() : held.view;
  const Entry entry = new_entry(session, std::move(name), a, options);
  const std::size_t rows = options.axis == 0 ? a.rows : a.columns;
  if (rows == 0 || entry.columns == 0) {
    std::shared_ptr<Stored> empty = co_await put_empty(session, entry, rows);
    co_return empty;
  }
  const Commit commit = as_new_version(session);
  SegmentWriter writer(session, entry, rows);
  const MatrixPiece piece{.values = a};
  const bool is_in_place =
      entry.orientation == Orientation() &&
      (a.sparse ? entry.is_sparse() && holds_all_of(entry.storage, own_storage(a)) : !entry.is_sparse());
  if (!is_in_place) co_await writer.add(piece);
  const Task<NewSegment> task = is_in_place ? upload_whole(session, entry, a, commit) : writer.finish(commit);
  NewSegment written = co_await task;
  co_return handle_on(std::move(written));
}

Task<std::shared_ptr<Stored>> put(Session& session, std::string name, NextPiece next, PutOptions options) {
  require_matrix_name(name);
  PieceSource source(session, std::move(next));
  std::optional<MatrixPiece> piece = co_await source.next();
  if (!piece) throw InputError(fmt::format("there is no piece to store as {}; was the iterator used up?", quote(name)));
  const Entry entry = new_entry(session, name, piece->values, options);
  const PieceForm form{.model = describe(*piece, options.axis),
                       .axis = options.axis,
                       .width = options.axis == 0 ? piece->values.columns : piece->values.rows,
                       .is_complex = entry.orientation.is_complex,
                       .type = options.storage ? std::nullopt : std::optional(entry.storage),
                       .precision = entry.precision};
  SegmentWriter writer(session, entry, options.length);
  while (piece) {
    form.require_of(*piece);
    co_await writer.add(*piece);
    piece = co_await source.next();
  }
  if (writer.rows() == 0 || entry.columns == 0) {
    std::shared_ptr<Stored> empty = co_await put_empty(session, entry, writer.rows());
    co_return empty;
  }
  const Commit commit = as_new_version(session);
  NewSegment written = co_await writer.finish(commit);
  co_return handle_on(std::move(written));
}

}  // namespace prorata
