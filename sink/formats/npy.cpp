#include "sink/formats/npy.hpp"

#include <fmt/core.h>

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "compute/kernels/storage.hpp"
#include "prorata/error.hpp"
#include "sink/formats/npy_header.hpp"

namespace prorata {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

constexpr std::array<std::string_view, 5> storage_codes{"f8", "f4", "f2", "i1", "u1"};  // by Storage

template <typename T, bool IsSwapped>
T load(const void* data, std::ptrdiff_t index) {
  std::array<std::byte, sizeof(T)> raw{};
  std::copy_n(static_cast<const std::byte*>(data) + (index * std::ssize(raw)), raw.size(), raw.begin());
  if (IsSwapped) std::ranges::reverse(raw);
  if constexpr (std::is_same_v<T, bool>) {
    return raw[0] != std::byte{0};
  } else {
    return std::bit_cast<T>(raw);
  }
}

template <typename T, bool IsSwapped>
void convert(const void* data, std::ptrdiff_t first, std::ptrdiff_t stride, std::size_t count, double* out) {
  for (double& element : std::span(out, count))
    element = static_cast<double>(load<T, IsSwapped>(data, std::exchange(first, first + stride)));
}

template <typename T, bool IsSwapped>
std::size_t count_inexact(const Bytes& data) {
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    const double beyond = std::ldexp(1.0, std::numeric_limits<T>::digits);
    std::size_t inexact = 0;
    for (std::ptrdiff_t index = 0; std::cmp_less(index, data.size() / sizeof(T)); ++index) {
      const T value = load<T, IsSwapped>(data.data(), index);
      const auto rounded = static_cast<double>(value);
      if (rounded >= beyond || static_cast<T>(rounded) != value) ++inexact;
    }
    return inexact;
  }
  return 0;
}

struct ElementType {
  std::size_t size;
  decltype(MatrixView::convert) convert;
  std::size_t (*count_inexact)(const Bytes&);
};

template <typename T>
ElementType element_type(bool is_swapped) {
  return is_swapped ? ElementType{sizeof(T), convert<T, true>, count_inexact<T, true>}
                    : ElementType{sizeof(T), convert<T, false>, count_inexact<T, false>};
}

ElementType element_type_of(const std::string& code, bool is_swapped) {
  static const std::map<std::string, ElementType (*)(bool)> known{
      {"f8", element_type<double>},        {"f4", element_type<float>},         {"f2", element_type<Eigen::half>},
      {"i8", element_type<std::int64_t>},  {"i4", element_type<std::int32_t>},  {"i2", element_type<std::int16_t>},
      {"i1", element_type<std::int8_t>},   {"u8", element_type<std::uint64_t>}, {"u4", element_type<std::uint32_t>},
      {"u2", element_type<std::uint16_t>}, {"u1", element_type<std::uint8_t>},  {"b1", element_type<bool>}};
  if (const auto found = known.find(code); found != known.end()) return found->second(is_swapped);
  if (code.starts_with('c')) throw InputError("it holds complex numbers; save the real and imaginary parts apart");
  if (code.starts_with('O')) throw InputError("it holds pickled Python objects; save array.astype(float) instead");
  throw InputError(fmt::format("it holds elements of type {}; save array.astype(float) instead", quote(code)));
}

// Returns the header's size in bytes.
std::size_t write_header(AtomicFile& file, Storage storage, const std::vector<std::size_t>& shape) {
  const std::string header = format_npy_header(fmt::format("{}{}", size_of(storage) == 1 ? '|' : native_order,
                                                           storage_codes.at(static_cast<std::size_t>(storage))),
                                               shape);
  file.write(header);
  return header.size();
}

}  // namespace

Array parse_npy(const Bytes& contents) {
  const NpyHeader header = parse_npy_header({contents.as<char>(), contents.size()});
  const bool has_order = header.type.find_first_of("<>|=") == 0;
  const std::string code = header.type.substr(has_order ? 1 : 0);
  const bool is_swapped = header.type.find_first_of("<>") == 0 && header.type.front() != native_order;
  const ElementType type = element_type_of(code, is_swapped);

  const std::string shape = format_shape(header.shape);
  if (header.shape.empty() || header.shape.size() > 2) {
    throw InputError(fmt::format("it holds a {}-D array of shape {}; reshape it to a matrix or a vector",
                                 header.shape.size(), shape));
  }
  Array array{.owner = {}, .view = {}, .is_vector = header.shape.size() == 1};
  std::size_t rows = header.shape.front();
  std::size_t columns = array.is_vector ? 1 : header.shape.back();
  const std::size_t needed = saturating_product({rows, columns, type.size});
  const std::size_t present = contents.size() - header.data_offset;
  if (present < needed) {
    throw InputError(
        fmt::format("it is truncated: shape {} needs {} bytes of data, and it has {}; copy or save it again", shape,
                    needed, present));
  }
  if (present > needed)
    array.warnings.push_back(fmt::format("ignoring {} after the array", format_count(present - needed, "byte")));

  if (header.fortran_order) std::swap(rows, columns);
  const Bytes data = contents.slice(header.data_offset, needed);
  MatrixView view = row_major(data.data(), code == "f4" ? Precision::float32 : Precision::float64, rows, columns);
  const auto* own = std::ranges::find(storage_codes, code == "b1" ? "u1" : code);
  if (own != storage_codes.end()) view.storage = static_cast<Storage>(own - storage_codes.begin());
  if (!view.storage || code == "b1" || is_swapped || header.data_offset % type.size != 0) view.convert = type.convert;
  array.warn_of_rounding(type.count_inexact(data));
  array.owner = data.share();
  array.view = header.fortran_order ? view.transposed() : view;
  return array;
}

void write_npy(AtomicFile& file, const MatrixView& matrix, const std::vector<std::size_t>& shape) {
  write_header(file, own_storage(matrix), shape);
  file.write(std::span(static_cast<const std::byte*>(matrix.data),
                       matrix.rows * matrix.columns * size_of(own_storage(matrix))));
}

NpyTileWriter::NpyTileWriter(AtomicFile& file, Precision precision, std::size_t columns,
                             const std::vector<std::size_t>& shape)
    : file_(file), columns_(columns), header_bytes_(write_header(file, storage_of(precision), shape)) {}

void NpyTileWriter::write(const Tile& tile) {
  const MatrixView& values = tile.values;
  for (const RowRange rows : split({0, values.rows}, panel_rows(values.columns))) {
    const Matrix panel = copy_of(part_of(values, {.rows = rows, .columns = values.columns}));
    const std::size_t at_once = values.columns == columns_ ? rows.count : 1;
    for (std::size_t row = 0; row < rows.count; row += at_once) {
      const std::size_t element = ((tile.first_row + rows.first + row) * columns_) + tile.first_column;
      file_.write_at(header_bytes_ + (element * size_of(values.precision)),
                     bytes_of(rows_of(panel, {row, at_once})).span());
    }
  }
}

}  // namespace prorata
