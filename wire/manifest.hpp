#pragma once

#include <span>

#include "base/bytes.hpp"
#include "compute/coding/encoder.hpp"
#include "compute/placement/layout.hpp"

namespace prorata {

// All that a sink needs to use a stored part. Its holders keep it, and none looks inside.
struct Manifest {
  Layout layout;
  MatrixMetadata metadata;

  // Those of the matrix, where the layout counts subrows.
  [[nodiscard]] std::size_t rows() const { return layout.rows - metadata.subrows.continued.size(); }
};

Bytes encode_manifest(const Manifest& manifest);
Manifest decode_manifest(std::span<const std::byte> bytes);  // throws Malformed

}  // namespace prorata
