#include "wire/manifest.hpp"

#include <climits>

#include "wire/fields.hpp"

namespace prorata {

namespace {

// A manifest has r + 1 copies at least, which must not outgrow a short, wide matrix, or add much to a sparse one.
bool keeps_checksums(const Manifest& manifest) {
  const MatrixMetadata& metadata = manifest.metadata;
  if (const Layout& layout = manifest.layout; layout.is_sparse())
    return !metadata.checksums.empty() &&
           12 * metadata.columns * sizeof(Checksums) <= layout.data_count() * layout.sparse_bytes;
  const std::size_t column_bytes = metadata.exponents.size() * size_of(metadata.packing.storage);
  const bool are_small = metadata.columns * sizeof(Checksums) <= 64 * kibibyte ||
                         2 * (manifest.layout.code.r + 1) * sizeof(Checksums) <= column_bytes;
  return !metadata.checksums.empty() && are_small;
}

void write_checksums(std::span<const Checksums> sums, google::protobuf::RepeatedField<double>* out) {
  for (const Checksums& column : sums) out->Add(column.begin(), column.end());
}

std::vector<Checksums> read_checksums(const google::protobuf::RepeatedField<double>& in) {
  require(in.size() % std::ssize(Checksums()) == 0, "whole checksums");
  std::vector<Checksums> sums(static_cast<std::size_t>(in.size()) / checksum_count);
  for (std::size_t i = 0; const double sum : in) {
    sums[i / checksum_count][i % checksum_count] = sum;
    ++i;
  }
  return sums;
}

std::vector<Exponent> read_exponents(const proto::Manifest& in, Packing packing, std::size_t rows) {
  std::vector<Exponent> exponents;
  if (is_integer(packing.storage)) {
    const std::vector<bool> zero_rows = fields::read(in.zero_rows(), rows);
    exponents.assign(rows, static_cast<Exponent>(packing.shift));
    for (std::size_t row = 0; row < zero_rows.size(); ++row)
      exponents[row] = zero_rows[row] ? all_zero : exponents[row];
    return exponents;
  }
  require(std::cmp_equal(in.exponents_size(), rows), "an exponent for each row");
  exponents.reserve(rows);
  for (const std::int32_t exponent : in.exponents()) {
    if (exponent != all_zero && (exponent < -exponent_max || exponent > exponent_max))
      throw Malformed("expected exponents in range");
    exponents.push_back(static_cast<Exponent>(exponent));
  }
  return exponents;
}

// They are those of the columns or of the rows, and so each counts the entries along the other side.
std::vector<Moments> read_moments(const proto::Manifest& in, std::size_t rows, std::size_t columns) {
  const auto lines = static_cast<std::size_t>(in.means_size());
  require(in.squares_size() == in.means_size() && (lines == 0 || lines == rows || lines == columns),
          "moments for each column or each row");
  std::vector<Moments> moments;
  moments.reserve(lines);
  for (int line = 0; line < in.means_size(); ++line)
    moments.push_back(
        {.count = real(lines == columns ? rows : columns), .mean = in.means(line), .squares = in.squares(line)});
  return moments;
}

}  // namespace

Bytes encode_manifest(const Manifest& manifest) {
  const MatrixMetadata& metadata = manifest.metadata;
  proto::Manifest out;
  fields::write(manifest.layout, out.mutable_layout());
  fields::write(metadata.packing, out.mutable_packing());
  out.set_precision(static_cast<std::uint32_t>(metadata.precision));
  out.set_columns(metadata.columns);
  out.set_noise(metadata.noise);
  out.set_checksum_seed(metadata.checksum_seed.value);
  out.set_has_uniform_weights(!metadata.checksum_seed.is_gaussian);
  if (!is_integer(metadata.packing.storage)) {
    out.mutable_exponents()->Assign(metadata.exponents.begin(), metadata.exponents.end());
  } else if (std::ranges::count(metadata.exponents, all_zero) > 0) {
    std::vector<bool> zero_rows(metadata.exponents.size());
    for (std::size_t row = 0; row < zero_rows.size(); ++row) zero_rows[row] = metadata.exponents[row] == all_zero;
    fields::write(zero_rows, out.mutable_zero_rows());
  }
  if (keeps_checksums(manifest)) {
    write_checksums(metadata.checksums, out.mutable_checksums());
  } else {
    write_checksums(
        metadata.sketch.empty() ? sketch_of(metadata.checksums, metadata.checksum_seed.value) : metadata.sketch,
        out.mutable_sketch());
  }
  for (std::size_t before = 0; const std::size_t subrow : metadata.subrows.continued)
    out.add_continued(static_cast<std::uint32_t>(subrow - std::exchange(before, subrow)));
  for (const Moments& line : metadata.moments) {
    out.add_means(line.mean);
    out.add_squares(line.squares);
  }
  const bool has_losses =
      std::ranges::any_of(metadata.special_entries, [](const SpecialEntry& special) { return special.lost != 0; });
  for (const SpecialEntry& special : metadata.special_entries) {
    out.add_special_indices((special.row * metadata.columns) + special.column);
    out.add_special_values(special.value);
    if (has_losses) out.add_special_losses(special.lost);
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
  metadata.packing = fields::read_packing(in);
  metadata.noise = fields::read_amount(in.noise());
  metadata.checksum_seed = {.value = in.checksum_seed(), .is_gaussian = !in.has_uniform_weights()};
  metadata.exponents = read_exponents(in, metadata.packing, manifest.layout.rows);
  metadata.checksums = read_checksums(in.checksums());
  metadata.sketch = read_checksums(in.sketch());
  const std::size_t columns = metadata.columns = metadata.checksums.empty() ? in.columns() : metadata.checksums.size();
  if (columns < 1 || columns > limits::dimension) throw Malformed("expected a number of columns within the limit");
  require(metadata.sketch.size() == (metadata.checksums.empty() ? checksum_count : 0),
          "checksums for each column, or their sketch");

  for (std::size_t subrow = 0; const std::uint32_t distance : in.continued()) {
    subrow += distance;
    require(manifest.layout.is_sparse() && distance > 0 && subrow < manifest.layout.rows,
            "ascending subrows inside the matrix");
    metadata.subrows.continued.push_back(subrow);
  }

  metadata.moments = read_moments(in, manifest.rows(), columns);

  const int count = in.special_indices_size();
  require(in.special_values_size() == count && (in.special_losses().empty() || in.special_losses_size() == count),
          "a value for each special entry");
  for (int i = 0; i < count; ++i) {
    const std::uint64_t index = in.special_indices(i);
    require(index / columns < manifest.layout.rows, "special entries inside the matrix");
    metadata.special_entries.push_back({.row = index / columns,
                                        .column = index % columns,
                                        .value = in.special_values(i),
                                        .lost = in.special_losses().empty() ? 0 : in.special_losses(i)});
  }
  return manifest;
}

}  // namespace prorata
