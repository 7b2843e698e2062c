#include "sink/formats/npy.hpp"

#include <fmt/format.h>

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "base/numbers.hpp"
#include "base/system/files.hpp"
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
      if (index % (1 << 22) == 0) release_pages(data.share());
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
  if (code.starts_with('c'))
    throw InputError("it holds complex numbers of extended precision; save array.astype(complex) instead");
  if (code.starts_with('O')) throw InputError("it holds pickled Python objects; save array.astype(float) instead");
  throw InputError(fmt::format("it holds elements of type {}; save array.astype(float) instead", quote(code)));
}

}  // namespace

std::string npy_header_for(const MatrixView& type, const std::vector<std::size_t>& shape, bool is_by_columns) {
  const Storage storage = own_storage(type);
  const std::string code = type.is_complex ? fmt::format("c{}", entry_bytes(type))
                                           : std::string(storage_codes.at(static_cast<std::size_t>(storage)));
  return format_npy_header(
      {.type = (size_of(storage) == 1 ? '|' : native_order) + code, .fortran_order = is_by_columns, .shape = shape});
}

NpyForm::NpyForm(NpyHeader given) : header(std::move(given)) {
  const bool has_order = header.type.find_first_of("<>|=") == 0;
  code_ = header.type.substr(has_order ? 1 : 0);
  is_swapped_ = header.type.find_first_of("<>") == 0 && header.type.front() != native_order;
  is_complex_ = code_ == "c16" || code_ == "c8";
  if (is_complex_) code_ = code_ == "c16" ? "f8" : "f4";
  const std::size_t size = element_type_of(code_, is_swapped_).size * (is_complex_ ? 2 : 1);
  if (header.shape.empty() || header.shape.size() > 2) {
    throw InputError(fmt::format("it holds a {}-D array of shape {}; reshape it to a matrix or a vector",
                                 header.shape.size(), format_shape(header.shape)));
  }
  lines = header.shape.front();
  width_ = header.shape.size() == 1 ? 1 : header.shape.back();
  if (header.fortran_order) std::swap(lines, width_);
  line_bytes = saturating_product({width_, size});
}

Array NpyForm::array_of(const Bytes& data, std::size_t count) const {
  const ElementType type = element_type_of(code_, is_swapped_);
  MatrixView view = row_major(data.data(), code_ == "f4" ? Precision::float32 : Precision::float64, count, width_);
  view.is_complex = is_complex_;
  const auto* own = std::ranges::find(storage_codes, code_ == "b1" ? "u1" : code_);
  if (own != storage_codes.end()) view.storage = static_cast<Storage>(own - storage_codes.begin());
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(data.data()) % type.size == 0;
  if (!view.storage || code_ == "b1" || is_swapped_ || !is_aligned) view.convert = type.convert;
  Array array{.owner = data.share(),
              .view = header.fortran_order ? view.transposed() : view,
              .is_vector = header.shape.size() == 1};
  array.warn_of_rounding(type.count_inexact(data));
  return array;
}

void NpyForm::judge_size(std::size_t present, std::vector<std::string>& warnings) const {
  const std::size_t needed = saturating_product({lines, line_bytes});
  if (present < needed) {
    throw InputError(
        fmt::format("it is truncated: shape {} needs {} bytes of data, and it has {}; copy or save it again",
                    format_shape(header.shape), needed, present));
  }
  if (present > needed)
    warnings.push_back(fmt::format("ignoring {} after the array", format_count(present - needed, "byte")));
}

Array parse_npy(const Bytes& contents, NpyHeader header) {
  const NpyForm form(std::move(header));
  std::vector<std::string> warnings;
  form.judge_size(contents.size() - form.header.data_offset, warnings);
  Array array = form.array_of(contents.slice(form.header.data_offset, form.lines * form.line_bytes), form.lines);
  array.warnings.insert(array.warnings.begin(), warnings.begin(), warnings.end());
  return array;
}

void write_npy(AtomicFile& file, const MatrixView& matrix, const std::vector<std::size_t>& shape) {
  file.write(npy_header_for(matrix, shape));
  file.write(std::span(static_cast<const std::byte*>(matrix.data), matrix.rows * matrix.columns * entry_bytes(matrix)));
}

NpyTileWriter::NpyTileWriter(AtomicFile& file, const MatrixView& whole, const std::vector<std::size_t>& shape,
                             bool is_by_columns)
    : file_(file), is_by_columns_(is_by_columns), width_(is_by_columns ? whole.rows : whole.columns) {
  const std::string header = npy_header_for(whole, shape, is_by_columns);
  file.write(header);
  header_bytes_ = header.size();
}

void NpyTileWriter::write(const Tile& given) {
  const Tile tile = is_by_columns_ ? Tile{given.first_column, given.first_row, given.values.transposed()} : given;
  const MatrixView& values = tile.values;
  const std::size_t row_bytes = values.columns * entry_bytes(values);
  std::vector<std::byte> panel;
  for (const RowRange rows : split({0, values.rows}, panel_rows(values.columns))) {
    panel.resize(rows.count * row_bytes);
    copy_bits(slice_of(values, 0, rows), panel.data(), values.columns);
    const std::size_t at_once = values.columns == width_ ? rows.count : 1;
    for (std::size_t row = 0; row < rows.count; row += at_once) {
      const std::size_t element = ((tile.first_row + rows.first + row) * width_) + tile.first_column;
      file_.write_at(header_bytes_ + (element * entry_bytes(values)),
                     std::span(panel).subspan(row * row_bytes, at_once * row_bytes));
    }
  }
}

}  // namespace prorata
