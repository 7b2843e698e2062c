#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace prorata {

enum class Precision : std::uint8_t { float64 = 0, float32 = 1 };

constexpr std::size_t size_of(Precision precision) { return precision == Precision::float64 ? 8 : 4; }

constexpr const char* name_of(Precision precision) { return precision == Precision::float64 ? "float64" : "float32"; }

constexpr const char* name_of_dtype(Precision precision, bool is_complex) {
  if (!is_complex) return name_of(precision);
  return precision == Precision::float64 ? "complex128" : "complex64";
}

/// How the entries of a matrix are held, whatever the Precision of its products. Only parity is held in int16.
enum class Storage : std::uint8_t { float64 = 0, float32 = 1, float16 = 2, int8 = 3, uint8 = 4, int16 = 5 };

constexpr Storage storage_of(Precision precision) { return static_cast<Storage>(precision); }

constexpr bool is_integer(Storage storage) { return storage >= Storage::int8; }

constexpr std::size_t size_of(Storage storage) {
  return std::array<std::size_t, 6>{8, 4, 2, 1, 1, 2}.at(static_cast<std::size_t>(storage));
}

constexpr const char* name_of(Storage storage) {
  return std::array{"float64", "float32", "float16", "int8", "uint8", "int16"}.at(static_cast<std::size_t>(storage));
}

/// Where the entries of a sparse matrix are: compressed sparse rows (CSR), or columns (CSC). Row i has the entries
/// from number `starts[i]` up to `starts[i + 1]`, and entry e is in column `indices[e]`. A row's entries may be in any
/// order, and those in one place add up.
struct SparseIndex {
  const std::size_t* starts = nullptr;
  const std::uint32_t* indices = nullptr;
  bool is_by_columns = false;
};

/// A matrix in the caller's memory, in any order. Strides count elements and may be zero or negative.
struct MatrixView {
  const void* data = nullptr;
  Precision precision = Precision::float64;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::ptrdiff_t row_stride = 0;
  std::ptrdiff_t column_stride = 1;

  /// For elements of any other type: converts `count` of them, `stride` apart from number `first` on, as they are
  /// needed.
  void (*convert)(const void* data, std::ptrdiff_t first, std::ptrdiff_t stride, std::size_t count,
                  double* out) = nullptr;

  std::ptrdiff_t first = 0;  ///< the number of the element at the top left

  /// The type of the elements, if it is not that of `precision`. With `convert`, a type that holds all their values.
  std::optional<Storage> storage{};
  /// Then each element is a real part followed by an imaginary one, as in std::complex. `convert` counts those parts.
  bool is_complex = false;
  /// Then the elements are only the entries that it lists, one after the other, and the strides mean nothing.
  std::optional<SparseIndex> sparse{};

  [[nodiscard]] MatrixView transposed() const {
    MatrixView other = *this;
    std::swap(other.rows, other.columns);
    std::swap(other.row_stride, other.column_stride);
    if (other.sparse) other.sparse->is_by_columns = !other.sparse->is_by_columns;
    return other;
  }
};

inline MatrixView row_major(const void* data, Precision precision, std::size_t rows, std::size_t columns) {
  return {data, precision, rows, columns, static_cast<std::ptrdiff_t>(columns), 1};
}

inline MatrixView row_major(const double* data, std::size_t rows, std::size_t columns) {
  return row_major(data, Precision::float64, rows, columns);
}

inline MatrixView row_major(const float* data, std::size_t rows, std::size_t columns) {
  return row_major(data, Precision::float32, rows, columns);
}

template <typename T>
MatrixView row_major(const std::complex<T>* data, std::size_t rows, std::size_t columns) {
  MatrixView view = row_major(reinterpret_cast<const T*>(data), rows, columns);
  view.is_complex = true;
  return view;
}

/// For elements of any storage type. They stay narrow on the cluster, and their products are in `precision`.
inline MatrixView row_major(const void* data, Storage storage, std::size_t rows, std::size_t columns,
                            Precision precision = Precision::float64) {
  MatrixView view = row_major(data, precision, rows, columns);
  view.storage = storage;
  return view;
}

/// A sparse matrix. `entries` gives their type and place, as in `row_major(values, 1, count)`.
inline MatrixView compressed(SparseIndex index, MatrixView entries, std::size_t rows, std::size_t columns) {
  entries.rows = rows;
  entries.columns = columns;
  entries.sparse = index;
  return entries;
}

struct PutOptions {
  bool with_transpose = false;
  std::optional<Precision> dtype{};  ///< of the products; by default the view's precision
  std::optional<Storage> storage{};  ///< by default the view's own type, if it has one of these, and otherwise `dtype`
  bool is_complex = false;           ///< makes the matrix complex, even if its first piece is real
  /// 0 if pieces, and later appends, are groups of rows. 1 if they are groups of columns.
  int axis = 0;
  /// The rows of all pieces together, or their columns with axis 1, if that is known. A put that cannot fit then fails
  /// at once, and one that can is laid out better.
  std::size_t length = 0;
  /// Whether it is held sparse; by default, if its first piece is. A dense piece then loses its zeros.
  std::optional<bool> sparse{};
};

/// Some rows or columns of a matrix that is given bit by bit.
struct MatrixPiece {
  MatrixView values;
  std::string name{};      ///< for messages; by default "piece 1" and so on
  std::size_t first = 0;   ///< for messages: where `values` begin, along the axis, in what `name` stands for
  std::size_t length = 0;  ///< for messages: the length of all that, if it is more and is known
};

/// Gives the next piece, or nullopt after the last. A piece must stay valid until the next call.
using NextPiece = std::function<std::optional<MatrixPiece>()>;

/// Consecutive rows or columns.
struct Range {
  std::size_t first = 0;
  std::size_t count = 0;

  [[nodiscard]] std::size_t end() const { return first + count; }
  bool operator==(const Range&) const = default;
};

/// Some rows and columns of a matrix, as ascending ranges that do not overlap. By default, all of them.
struct Selection {
  std::optional<std::vector<Range>> rows{};
  std::optional<std::vector<Range>> columns{};
};

/// Some rows and columns of a product.
struct Tile {
  std::size_t first_row = 0;
  std::size_t first_column = 0;
  MatrixView values;
};

/// The size, mean and scatter of some numbers, such as a column's entries. Their variance is squares / (count - 1).
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;  ///< the sum of the squared distances from the mean
};

/// A row-major matrix that owns its elements. Copies share them.
struct Matrix {
  std::shared_ptr<void> data;
  Precision precision = Precision::float64;
  std::size_t rows = 0;
  std::size_t columns = 0;
  bool is_complex = false;

  [[nodiscard]] MatrixView view() const {
    MatrixView whole = row_major(data.get(), precision, rows, columns);
    whole.is_complex = is_complex;
    return whole;
  }

  /// T is double or float, as `precision` says, or the std::complex of that.
  template <typename T>
  [[nodiscard]] T* elements() const {
    return static_cast<T*>(data.get());
  }
};

/// A matrix in compressed sparse rows that owns its arrays. They are as in a SparseIndex.
struct SparseMatrix {
  std::size_t columns = 0;
  Storage storage = Storage::float64;
  bool is_complex = false;
  std::vector<std::size_t> starts{0};
  std::vector<std::uint32_t> indices{};
  std::vector<std::byte> values{};

  [[nodiscard]] std::size_t rows() const { return starts.size() - 1; }
  [[nodiscard]] MatrixView view() const {
    MatrixView entries =
        row_major(values.data(), storage, 1, 0, storage == Storage::float32 ? Precision::float32 : Precision::float64);
    entries.is_complex = is_complex;
    return compressed({starts.data(), indices.data()}, entries, rows(), columns);
  }
};

}  // namespace prorata
