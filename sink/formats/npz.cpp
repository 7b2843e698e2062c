#include "sink/formats/npz.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/limits.hpp"
#include "prorata/error.hpp"
#include "sink/formats/npy.hpp"
#include "sink/formats/sparse_array.hpp"

namespace prorata {
namespace {

[[noreturn]] void refuse_member(std::string_view name, std::string_view why) {
  throw InputError(fmt::format("its {}.npy {}; save it again with scipy.sparse.save_npz", name, why));
}

// An array of any dimensions, as one column in C's order.
struct Flat {
  Array array;
  std::vector<std::size_t> shape;

  [[nodiscard]] std::size_t size() const { return array.view.rows; }
};

class SparseNpz {
 public:
  SparseNpz(Archive& archive, std::size_t bytes_max) : archive_(archive), bytes_max_(bytes_max), data_(flat("data")) {
    const std::vector<std::size_t> shape = integers<std::size_t>("shape", 0, limits::dimension);
    if (shape.empty() || shape.size() > 2) refuse_member("shape", "is not that of a matrix or a vector");
    is_vector_ = shape.size() == 1;
    shape_ = {.rows = is_vector_ ? 1 : shape.front(), .columns = shape.back()};
    require_sides_within(shape_, bytes_max);
  }

  Array read() {
    if (!archive_.has("format.npy")) refuse_member("format", "is missing, so it could be by rows or by columns");
    const Bytes file = archive_.read("format.npy");
    std::string format(file.text().substr(parse_npy_header(file.text()).data_offset));
    std::erase(format, '\0');  // it may be bytes or Unicode
    // Blocks and diagonals list few places, so they can stand for far more memory than their file takes.
    if (format == "bsr" || format == "dia") require_entries_within(2 * data_.size(), bytes_max_);
    HeldView matrix;
    if (format == "csr" || format == "csc") {
      matrix = read_compressed(format == "csc");
    } else if (format == "coo") {
      matrix = read_coordinates();
    } else if (format == "bsr") {
      matrix = read_blocks();
    } else if (format == "dia") {
      matrix = read_diagonals();
    } else {
      refuse_member("format", "is none of csr, csc, coo, bsr and dia");
    }
    return {.owner = matrix.owner,
            .view = is_vector_ ? matrix.view.transposed() : matrix.view,
            .is_vector = is_vector_,
            .warnings = data_.array.warnings};
  }

 private:
  Flat flat(const std::string& name) {
    const Bytes file = archive_.read(name + ".npy");
    NpyHeader header = parse_npy_header(file.text());
    const std::vector<std::size_t> shape = header.shape;
    header.shape = {1};
    for (const std::size_t side : shape) header.shape.front() = saturating_product({header.shape.front(), side});
    if (std::exchange(header.fortran_order, false) && shape.size() > 1)
      return {in_c_order(parse_npy(file, header), shape), shape};
    return {parse_npy(file, header), shape};
  }

  static Array in_c_order(Array array, const std::vector<std::size_t>& shape) {
    std::vector<std::size_t> order(array.view.rows);
    for (std::size_t i = 0; i < order.size(); ++i) {
      std::size_t left = i;
      for (std::size_t axis = shape.size(); axis-- > 0; left /= shape[axis])
        order[i] = (order[i] * shape[axis]) + (left % shape[axis]);
    }
    const HeldView copy = chosen_values(array.view, order);
    return {.owner = copy.owner, .view = copy.view, .warnings = std::move(array.warnings)};
  }

  // Some rows of a column, of the same type.
  static HeldView chosen_values(const MatrixView& values, std::span<const std::size_t> chosen) {
    const Matrix copy = copy_of(chosen.empty() ? slice_of(values, 0, {}) : values, chosen);
    MatrixView view = copy.view();
    view.storage = values.storage;
    view.convert = loader_of(storage_of(copy.precision));
    return {view, copy.data};
  }

  template <typename T>
  std::vector<T> integers(const std::string& name, std::ptrdiff_t least, std::size_t most) {
    const Flat given = flat(name);
    if (given.array.view.is_complex) refuse_member(name, "has complex numbers");
    std::vector<T> numbers;
    numbers.reserve(given.size());
    for_each_panel({given.array.view}, {0, given.size()}, [&](RowRange /*rows*/, std::span<const double> panel) {
      for (const double value : panel) {
        const bool is_in_range = value >= static_cast<double>(least) && value <= real(most);
        if (!is_in_range || static_cast<double>(static_cast<T>(value)) != value)
          refuse_member(name, fmt::format("has {}, which is not a whole number from {} to {}", value, least, most));
        numbers.push_back(static_cast<T>(value));
      }
    });
    return numbers;
  }

  // indptr and indices, for `lines` rows or columns of `items` entries or blocks together.
  SparseMatrix read_index(std::size_t lines, std::size_t items) {
    SparseMatrix index{.starts = integers<std::size_t>("indptr", 0, items),
                       .indices = integers<std::uint32_t>("indices", 0, limits::dimension)};
    if (index.starts.size() != lines + 1 || !std::ranges::is_sorted(index.starts))
      refuse_member("indptr", "does not suit the shape, or does not ascend");
    if (index.indices.size() < index.starts.back()) refuse_member("indices", "is too short");
    return index;
  }

  HeldView read_compressed(bool is_by_columns) {
    const auto parts = std::make_shared<std::pair<SparseMatrix, Array>>(
        read_index(is_by_columns ? shape_.columns : shape_.rows, data_.size()), data_.array);
    const SparseIndex index{parts->first.starts.data(), parts->first.indices.data(), is_by_columns};
    const HeldView matrix = canonical(compressed(index, data_.array.view, shape_.rows, shape_.columns));
    return {matrix.view, matrix.owner ? matrix.owner : parts};
  }

  HeldView read_coordinates() {
    if (archive_.has("coords.npy")) {  // as SciPy writes a vector
      columns_ = integers<std::uint32_t>("coords", 0, limits::dimension);
      rows_.assign(data_.size(), 0);
    } else {
      rows_ = integers<std::uint32_t>("row", 0, limits::dimension);
      columns_ = integers<std::uint32_t>("col", 0, limits::dimension);
    }
    if (rows_.size() != data_.size() || columns_.size() != data_.size())
      refuse_member("data", "does not have a value for each row and column");
    return from_coordinates(shape_, rows_, columns_, data_.array.view);
  }

  HeldView read_blocks() {
    if (data_.shape.size() != 3 || std::min(data_.shape[1], data_.shape[2]) == 0 || shape_.rows % data_.shape[1] != 0)
      refuse_member("data", "has no blocks that suit the shape");
    const auto [height, width] = std::pair(data_.shape[1], data_.shape[2]);
    const SparseMatrix index = read_index(shape_.rows / height, data_.shape[0]);
    for (std::size_t line = 0; line < index.rows(); ++line) {
      for (std::size_t block = index.starts[line]; block < index.starts[line + 1]; ++block) {
        if (index.indices[block] >= shape_.columns / width) refuse_member("indices", "has a block outside the matrix");
        for (std::size_t i = 0; i < height * width; ++i)
          choose((block * height * width) + i, (line * height) + (i / width),
                 (index.indices[block] * width) + (i % width));
      }
    }
    return from_coordinates(shape_, rows_, columns_, chosen_values(data_.array.view, chosen_).view);
  }

  // Diagonals are padded with zeros, so like SciPy this leaves zeros out.
  HeldView read_diagonals() {
    const std::vector<std::ptrdiff_t> offsets =
        integers<std::ptrdiff_t>("offsets", -std::ptrdiff_t{limits::dimension}, limits::dimension);
    if (data_.shape.size() != 2 || data_.shape.front() != offsets.size())
      refuse_member("data", "does not have a row for each offset");
    const MatrixView& values = data_.array.view;
    const auto is_zero = [&](std::size_t entry) {
      if (!values.is_complex) return element_at(values, entry, 0) == 0;
      return element_at(parts_of(values, false), entry, 0) == 0 && element_at(parts_of(values, true), entry, 0) == 0;
    };
    for (std::size_t entry = 0; entry < data_.size(); ++entry) {
      const std::size_t column = entry % data_.shape[1];
      const std::size_t row = column - static_cast<std::size_t>(offsets[entry / data_.shape[1]]);  // may wrap round
      if (row < shape_.rows && column < shape_.columns && !is_zero(entry)) choose(entry, row, column);
    }
    return from_coordinates(shape_, rows_, columns_, chosen_values(values, chosen_).view);
  }

  void choose(std::size_t entry, std::size_t row, std::size_t column) {
    chosen_.push_back(entry);
    rows_.push_back(static_cast<std::uint32_t>(row));
    columns_.push_back(static_cast<std::uint32_t>(column));
  }

  Archive& archive_;
  std::size_t bytes_max_;
  Flat data_;
  MatrixView shape_;
  bool is_vector_ = false;
  std::vector<std::size_t> chosen_;  // entries of data_, each with a row and a column
  std::vector<std::uint32_t> rows_;
  std::vector<std::uint32_t> columns_;
};

void write_members(AtomicFile& file, std::span<const NewMember> members) {
  write_zip(members, [&](std::span<const std::byte> bytes) { file.write(bytes); });
}

template <typename T>
NewMember integer_member(std::string name, std::span<const T> values) {
  return {std::move(name), format_npy_header({.type = fmt::format("=i{}", sizeof(T)), .shape = {values.size()}}),
          std::as_bytes(values)};
}

}  // namespace

Array parse_sparse_npz(Archive& archive, std::size_t bytes_max) { return SparseNpz(archive, bytes_max).read(); }

void write_sparse_npz(AtomicFile& file, const SparseMatrix& matrix) {
  const std::array shape{matrix.rows(), matrix.columns};
  write_members(
      file, std::array{integer_member<std::uint32_t>("indices.npy", matrix.indices),
                       integer_member<std::size_t>("indptr.npy", matrix.starts),
                       NewMember{"format.npy", format_npy_header({.type = "|S3", .shape = {}}) + "csr"},
                       integer_member<std::size_t>("shape.npy", shape),
                       NewMember{"data.npy", npy_header_for(matrix.view(), {matrix.indices.size()}), matrix.values}});
}

void write_dense_npz(AtomicFile& file, const MatrixView& matrix, const std::vector<std::size_t>& shape) {
  const std::span entries(static_cast<const std::byte*>(matrix.data), entry_count(matrix) * entry_bytes(matrix));
  write_members(file, std::array{NewMember{"arr_0.npy", npy_header_for(matrix, shape), entries}});
}

}  // namespace prorata
