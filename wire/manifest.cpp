#include "wire/manifest.hpp"

#include <climits>

#include "wire/fields.hpp"

namespace prorata {

Bytes encode_manifest(const Manifest& manifest) {
  const Survey& survey = manifest.survey;
  proto::Manifest out;
  fields::write(manifest.layout, out.mutable_layout());
  out.set_precision(static_cast<std::uint32_t>(survey.precision));
  out.mutable_exponents()->Assign(survey.exponents.begin(), survey.exponents.end());
  out.set_noise(survey.noise);
  out.set_checksum_seed(survey.checksum_seed);
  for (const Checksums& column : survey.checksums) out.mutable_checksums()->Add(column.begin(), column.end());
  for (const Patch& patch : survey.patches) {
    out.add_patch_indices((patch.row * survey.checksums.size()) + patch.column);
    out.add_patch_values(patch.value);
  }
  if (out.ByteSizeLong() > INT_MAX) throw InputError("the matrix is too long or too wide to be stored; split it");
  return Bytes::own(out.SerializeAsString());
}

Manifest decode_manifest(std::span<const std::byte> bytes) {
  proto::Manifest in;
  require(bytes.size() <= INT_MAX && in.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())), "a manifest");
  Manifest manifest{.layout = fields::read(in.layout()), .survey = {}};
  Survey& survey = manifest.survey;
  survey.precision = fields::read_enum(in.precision(), Precision::float32);
  survey.noise = fields::read_amount(in.noise());
  survey.checksum_seed = in.checksum_seed();

  for (const std::int32_t exponent : in.exponents()) {
    require(exponent == all_zero || (exponent >= -exponent_max && exponent <= exponent_max), "exponents in range");
    survey.exponents.push_back(static_cast<Exponent>(exponent));
  }
  require(survey.exponents.size() == manifest.layout.rows, "an exponent for each row");

  const std::span checksums(in.checksums().data(), static_cast<std::size_t>(in.checksums_size()));
  require(!checksums.empty() && checksums.size() % checksum_count == 0, "checksums for each column");
  const std::size_t columns = checksums.size() / checksum_count;
  survey.checksums.resize(columns);
  for (std::size_t i = 0; i < checksums.size(); ++i)
    survey.checksums[i / checksum_count][i % checksum_count] = checksums[i];

  require(in.patch_indices_size() == in.patch_values_size(), "a value for each patch");
  for (int i = 0; i < in.patch_indices_size(); ++i) {
    const std::uint64_t index = in.patch_indices(i);
    require(index / columns < manifest.layout.rows, "patches inside the matrix");
    survey.patches.push_back({.row = index / columns, .column = index % columns, .value = in.patch_values(i)});
  }
  return manifest;
}

}  // namespace prorata
