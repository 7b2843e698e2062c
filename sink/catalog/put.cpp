#include <fmt/core.h>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/commit_coordinator.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/runtime/operands.hpp"

namespace prorata {
namespace {

// Holders need room for the manifest too, whose size in turn depends a little on the layout.
Manifest plan_part(const Session& session, const Encoder& encoder, Assignment& assignment, std::size_t parts) {
  Manifest manifest{.layout = {}, .metadata = encoder.metadata()};
  const MatrixMetadata& metadata = manifest.metadata;
  const LayoutRequest request{.rows = metadata.exponents.size(),
                              .row_bytes = row_bytes_of(metadata.packing.storage, metadata.precision, metadata.columns),
                              .is_integer = is_integer(metadata.packing.storage)};
  manifest.layout.code.r = session.settings().tolerate;  // on which the manifest's contents depend
  for (std::size_t reserved = 0, size = 1; size > reserved; size = encode_manifest(manifest).size()) {
    reserved = size + 64;
    manifest.layout = lay_out(session, assignment, request, reserved, parts);
  }
  return manifest;
}

Task<std::vector<Encoder>> scan_parts(Session& session, const Entry& entry, MatrixView a) {
  std::vector<Encoder> encoders;
  for (std::size_t part = 0; part < (entry.has_transpose ? 2U : 1U); ++part) {
    const RowSelection rows{.matrix = part == 0 ? a : a.transposed()};
    Encoder encoder = co_await scan(session, rows, entry.precision, entry.storage);
    if (encoder.metadata().special_entries.size() > limits::special_entries) {
      throw InputError(fmt::format("{} has more than {} entries that are not finite; replace them", quote(entry.name),
                                   limits::special_entries));
    }
    encoders.push_back(std::move(encoder));
  }
  co_return encoders;
}

Task<int> store(Session& session, Stored& stored, MatrixView a) {
  std::vector<Encoder> encoders = co_await scan_parts(session, stored.entry, a);
  std::set<NodeId> excluded;
  std::string losses;
  for (std::size_t attempt = 0; attempt < CommitCoordinator::attempts_max; ++attempt) {
    Assignment assignment = co_await agree_on_lasting_shares(session, a.rows, a.columns, excluded);
    if (assignment.nodes.empty()) break;
    CommitCoordinator coordinator(session);
    for (Encoder& encoder : encoders)
      coordinator.add(plan_part(session, encoder, assignment, encoders.size()), assignment, &encoder);
    const bool is_filled = co_await coordinator.fill("uploading");
    stored.entry.version = session.new_stamp();
    std::optional<int> can_lose;
    if (is_filled) can_lose = co_await coordinator.commit(stored.entry);
    if (can_lose) {
      for (std::size_t part = 0; part < encoders.size(); ++part)
        stored.parts.at(part).emplace(coordinator.manifest(part));
      stored.warnings = std::move(assignment.warnings);
      if (std::optional<std::string> rounded = encoders.front().warning())
        stored.warnings.push_back(std::move(*rounded));
      co_return *can_lose;
    }
    losses = coordinator.losses();
    if (!coordinator.refusers(Refusal::Reason::no_disk).empty()) break;  // a retry would hide the broken disk
    excluded.merge(coordinator.refusers());
  }
  throw ClusterError(fmt::format("{} could not be uploaded, and what was stored stays; at the last attempt:{}",
                                 quote(stored.entry.name), losses));
}

}  // namespace

Task<std::shared_ptr<Stored>> put(Session& session, std::string name, MatrixView a, PutOptions options) {
  const Precision precision = options.dtype.value_or(a.precision);
  const bool has_own_type = a.storage || a.convert == nullptr;
  const Storage storage = options.storage.value_or(has_own_type ? own_storage(a) : storage_of(precision));
  require_storage_type(storage);
  require_matrix_name(name);
  require_within_limits(a);
  auto stored = std::make_shared<Stored>();
  stored->entry = {.name = name,
                   .version = {},
                   .precision = precision,
                   .rows = a.rows,
                   .columns = a.columns,
                   .parts = {},
                   .has_transpose = options.with_transpose,
                   .tolerate = session.settings().tolerate,
                   .storage = storage};
  std::optional<int> can_lose;
  if (a.rows == 0 || a.columns == 0) {
    co_await look_up(session, name);
    stored->entry.version = session.new_stamp();
    can_lose = co_await publish(session, stored->entry);
  } else {
    can_lose = co_await store(session, *stored, a);
  }
  stored->conclude(can_lose.value_or(-1));
  co_return stored;
}

}  // namespace prorata
