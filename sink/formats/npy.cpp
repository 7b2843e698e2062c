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
#include "compute/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/npy_header.hpp"

namespace prorata {
namespace {

constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

// Fills `out` from raw elements, and returns how many of them it could not hold exactly.
template <typename From, typename To>
std::size_t convert(const std::byte* from, bool is_swapped, const Matrix& out) {
  std::size_t inexact = 0;  // NOLINT(misc-const-correctness): only 64-bit integers count
  for (To& element : std::span(out.elements<To>(), out.rows * out.columns)) {
    std::array<std::byte, sizeof(From)> raw{};
    std::copy_n(std::exchange(from, from + raw.size()), raw.size(), raw.begin());
    if (is_swapped) std::ranges::reverse(raw);
    if constexpr (std::is_same_v<From, bool>) {
      element = raw[0] == std::byte{0} ? 0 : 1;
    } else {
      const auto value = std::bit_cast<From>(raw);
      element = static_cast<To>(value);
      if constexpr (std::is_integral_v<From> && sizeof(From) == 8) {
        if (element >= std::ldexp(1.0, std::numeric_limits<From>::digits) || static_cast<From>(element) != value)
          ++inexact;
      }
    }
  }
  return inexact;
}

struct ElementType {
  std::size_t size;
  Precision precision;
  std::size_t (*convert)(const std::byte*, bool, const Matrix&);
};

template <typename From, typename To = double>
constexpr ElementType element_type() {
  return {sizeof(From), std::is_same_v<To, float> ? Precision::float32 : Precision::float64, convert<From, To>};
}

ElementType element_type_of(const std::string& code) {
  static const std::map<std::string, ElementType> known{
      {"f8", element_type<double>()},        {"f4", element_type<float, float>()},
      {"f2", element_type<Eigen::half>()},   {"i8", element_type<std::int64_t>()},
      {"i4", element_type<std::int32_t>()},  {"i2", element_type<std::int16_t>()},
      {"i1", element_type<std::int8_t>()},   {"u8", element_type<std::uint64_t>()},
      {"u4", element_type<std::uint32_t>()}, {"u2", element_type<std::uint16_t>()},
      {"u1", element_type<std::uint8_t>()},  {"b1", element_type<bool>()}};
  if (const auto found = known.find(code); found != known.end()) return found->second;
  if (code.starts_with('c')) throw InputError("it holds complex numbers; save the real and imaginary parts apart");
  if (code.starts_with('O')) throw InputError("it holds pickled Python objects; save array.astype(float) instead");
  throw InputError(fmt::format("it holds elements of type {}; save array.astype(float) instead", quote(code)));
}

}  // namespace

Array parse_npy(const Bytes& contents) {
  const NpyHeader header = parse_npy_header({contents.as<char>(), contents.size()});
  const bool has_order = header.type.find_first_of("<>|=") == 0;
  const std::string code = header.type.substr(has_order ? 1 : 0);
  const bool is_swapped = header.type.find_first_of("<>") == 0 && header.type.front() != native_order;
  const ElementType type = element_type_of(code);

  const std::string shape = format_shape(header.shape);
  if (header.shape.empty() || header.shape.size() > 2) {
    throw InputError(fmt::format("it holds a {}-D array of shape {}; reshape it to a matrix or a vector",
                                 header.shape.size(), shape));
  }
  Array array{.owner = {}, .view = {}, .is_vector = header.shape.size() == 1, .warnings = {}};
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
  Matrix matrix{.data = data.share(), .precision = type.precision, .rows = rows, .columns = columns};
  if ((code != "f8" && code != "f4") || is_swapped || header.data_offset % type.size != 0) {
    matrix = allocate_matrix(type.precision, rows, columns);
    if (const std::size_t inexact = type.convert(data.data(), is_swapped, matrix); inexact > 0) {
      array.warnings.push_back(fmt::format("{} had to be rounded to float64", format_count(inexact, "integer")));
    }
  }
  array.owner = matrix.data;
  array.view = header.fortran_order ? matrix.view().transposed() : matrix.view();
  return array;
}

Array read_npy(const std::filesystem::path& path) {
  const Bytes contents = read_file(path);
  const std::string place = printable(path.string()) + ": ";
  try {
    Array array = parse_npy(contents);
    for (std::string& warning : array.warnings) warning.insert(0, place);
    return array;
  } catch (const InputError& error) {
    throw InputError(place + error.what());
  }
}

void write_npy(AtomicFile& file, const Matrix& matrix, const std::vector<std::size_t>& shape) {
  const std::string header = format_npy_header(fmt::format("{}f{}", native_order, size_of(matrix.precision)), shape);
  file.write(std::as_bytes(std::span(header)));
  file.write(bytes_of(matrix).span());
}

}  // namespace prorata
