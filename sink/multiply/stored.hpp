#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compute/placement/pace_tracker.hpp"
#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"
#include "wire/manifest.hpp"

namespace prorata {

// What a sink keeps about one part of a stored matrix, so that a product sends nothing but X.
struct PartCache {
  explicit PartCache(Manifest whole)
      : manifest(std::move(whole)), weights(manifest.metadata.checksum_seed, manifest.layout.rows) {}

  Manifest manifest;
  ChecksumWeights weights;
  PaceHistory history;
  std::size_t history_columns = 0;  // of the products that `history` is about
};

// A version of a stored matrix, as a sink knows it.
struct Stored {
  Entry entry;  // follows repairs and rebalancing
  MatrixInfo info;
  std::vector<std::string> warnings;
  std::array<std::optional<PartCache>, 2> parts;  // fetched on first use
  std::size_t columns_max = SIZE_MAX;             // the widest X for which the holders last had memory

  // Sets `info` once the entry has been published. Throws ClusterError if `can_lose` is negative.
  void conclude(int can_lose);
};

// The operations behind the members of Client with the same names.
Task<std::shared_ptr<Stored>> put(Session& session, std::string name, MatrixView a, PutOptions options);
Task<std::shared_ptr<Stored>> open(Session& session, std::string name);
Task<Product> multiply(Session& session, Stored& stored, MatrixView x, bool transposed);
Task<Product> get(Session& session, Stored& stored);
Task<Report> get_as(Session& session, Stored& stored, Storage type, void* out);

}  // namespace prorata
