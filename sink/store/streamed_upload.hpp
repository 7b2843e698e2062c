#pragma once

#include <optional>

#include "sink/runtime/spawned.hpp"
#include "sink/store/upload.hpp"

namespace prorata {

// Uploads a segment whose rows pass through the sink once, a chunk at a time. Each chunk is a job that takes over the
// blocks of the one before, and only the last is committed. As the rows cannot be sent again, the upload goes on
// without a lost holder, and the agents rebuild its blocks from parity before the commit.
class StreamedUpload {
 public:
  // `entry` lacks its rows and parts. `rows_expected` may be wrong, or 0 if nothing is known.
  StreamedUpload(Session& session, Entry entry, std::size_t rows_expected)
      : session_(session), entry_(std::move(entry)), rows_expected_(rows_expected), coordinator_(session) {}

  // Uploads as many of the rows as fill whole stripes, and returns their number. No dense chunk may be larger than the
  // first, which has Code::data_max rows at least. More rows must follow.
  Task<std::size_t> add(MatrixView chunk);
  Task<NewSegment> finish(MatrixView rest, const Commit& commit);

 private:
  Task<void> agree(std::size_t rows);
  Task<void> plan(std::size_t chunk_rows);
  Task<void> plan_sparse(const Encoder& first);
  Task<void> send(MatrixView rows, bool is_last);
  [[nodiscard]] Layout layout_of(const Encoder& encoder, bool is_last);
  [[nodiscard]] std::size_t manifest_bytes(std::size_t rows) const;
  Task<NewSegment> rebuild(const Commit& commit);

  Session& session_;
  Entry entry_;  // with the rows so far
  std::size_t rows_expected_;
  Assignment assignment_;
  Layout planned_;  // may have more rows than there are
  std::optional<Encoder> encoder_;
  CommitCoordinator coordinator_;
  std::optional<Spawned<void>> keeping_open_;
};

}  // namespace prorata
