#include "wire/manifest.hpp"

#include <climits>

#include "wire/fields.hpp"

namespace prorata {

Bytes encode_manifest(const Manifest& manifest) {
  const MatrixMetadata& metadata = manifest.metadata;
  proto::Manifest out;
  fields::write(manifest.layout, out.mutable_layout());
  out.set_precision(static_cast<std::uint32_t>(metadata.precision));
  out.mutable_exponents()->Assign(metadata.exponents.begin(), metadata.exponents.end());
  out.set_noise(metadata.noise);
  out.set_checksum_seed(metadata.checksum_seed);
  for (const Checksums& column : metadata.checksums) out.mutable_checksums()->Add(column.begin(), column.end());
  for (const SpecialEntry& special : metadata.special_entries) {
    out.add_special_indices((special.row * metadata.checksums.size()) + special.column);
    out.add_special_values(special.value);
  }
  if (out.ByteSizeLong() > INT_MAX) throw InputError("the matrix is too long or too wide to be stored; split it");
  return Bytes::own(out.SerializeAsString());
}

Manifest decode_manifest(std::span<const std::byte> bytes) {
  proto::Manifest in;
  require(bytes.size() <= INT_MAX && in.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())), "a manifest");
  Manifest manifest{.layout = fields::read(in.layout()), .metadata = {}};
  MatrixMetadata& metadata = manifest.metadata;
  metadata.precision = fields::read_enum(in.precision(), Precision::float32);
  metadata.noise = fields::read_amount(in.noise());
  metadata.checksum_seed = in.checksum_seed();

  for (const std::int32_t exponent : in.exponents()) {
    require(exponent == all_zero || (exponent >= -exponent_max && exponent <= exponent_max), "exponents in range");
    metadata.exponents.push_back(static_cast<Exponent>(exponent));
  }
  require(metadata.exponents.size() == manifest.layout.rows, "an exponent for each row");

  const std::span checksums(in.checksums().data(), static_cast<std::size_t>(in.checksums_size()));
  require(!checksums.empty() && checksums.size() % checksum_count == 0, "checksums for each column");
  const std::size_t columns = checksums.size() / checksum_count;
  metadata.checksums.resize(columns);
  for (std::size_t i = 0; i < checksums.size(); ++i)
    metadata.checksums[i / checksum_count][i % checksum_count] = checksums[i];

  require(in.special_indices_size() == in.special_values_size(), "a value for each special entry");
  for (int i = 0; i < in.special_indices_size(); ++i) {
    const std::uint64_t index = in.special_indices(i);
    require(index / columns < manifest.layout.rows, "special entries inside the matrix");
    metadata.special_entries.push_back(
        {.row = index / columns, .column = index % columns, .value = in.special_values(i)});
  }
  return manifest;
}

}  // namespace prorata
