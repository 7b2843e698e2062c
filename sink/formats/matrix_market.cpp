#include "sink/formats/matrix_market.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <complex>
#include <set>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "compute/kernels/complex.hpp"
#include "compute/kernels/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/records.hpp"

namespace prorata {
namespace {

// The text from "MatrixMarket" on, or empty. A misplaced banner counts, or the entries would pass for a table.
std::string_view from_banner(std::string_view text) {
  const std::string start = lower_case(text.substr(0, kibibyte));
  const std::size_t at = std::min(start.find("%matrixmarket"), start.find("%% matrixmarket"));
  return at == std::string::npos ? "" : text.substr(start.find('m', at));
}

struct Banner {
  bool is_vector = false;
  bool is_sparse = false;
  bool is_pattern = false;
  bool is_complex = false;
  bool is_hermitian = false;
  double mirror = 0;  // what an entry's reflection is multiplied by; 0 if it has none
};

Banner read_banner(std::string_view text) {
  Record record;
  Records(from_banner(text), ' ').next(record);
  if (record.at(0).find("\u00a0") != std::string_view::npos)
    record.refuse(0, "the banner has no-break spaces, as text copied from a page does; replace them by plain ones");
  const auto choose = [&](std::size_t column, const std::vector<std::string>& choices) {
    std::string word = lower_case(record.at(column));
    if (std::ranges::count(choices, word) == 0)
      record.refuse(column,
                    fmt::format("the banner has {} where Matrix Market has one of: {}", quote(word), join(choices)));
    return word;
  };
  Banner banner{.is_vector = choose(1, {"matrix", "vector"}) == "vector",
                .is_sparse = choose(2, {"array", "coordinate"}) == "coordinate"};
  const std::string field = choose(3, {"real", "double", "complex", "integer", "unsigned-integer", "pattern"});
  banner.is_pattern = field == "pattern";
  banner.is_complex = field == "complex";
  const std::string symmetry = choose(4, {"general", "symmetric", "skew-symmetric", "hermitian"});
  banner.is_hermitian = symmetry == "hermitian";
  if (symmetry != "general") banner.mirror = symmetry == "skew-symmetric" ? -1 : 1;
  if (banner.is_pattern && !banner.is_sparse) record.refuse(3, "an array cannot be a pattern; is it 'coordinate'?");
  return banner;
}

using Value = std::complex<double>;

class Reader {
 public:
  explicit Reader(std::string_view text) : banner_(read_banner(text)), records_(text, ' ') {}

  Array read(std::size_t bytes_max) {
    const std::size_t entries = read_size(bytes_max);
    // Transposed, as an array's entries come column by column.
    matrix_ = zero_matrix(Precision::float64, columns_, rows_, banner_.is_complex);
    std::size_t row = first_row(0);
    std::size_t column = 0;
    for (std::size_t entry = 0; entry < entries; ++entry) {
      if (!records_.next(record_)) refuse_truncated(entries);
      if (banner_.is_sparse) {
        read_coordinate();
        continue;
      }
      require_cells(numbers(), "one value");
      if (row == rows_) row = first_row(++column);
      place(row++, column, entry_at(0));
    }
    if (records_.next(record_))
      record_.refuse(
          0, fmt::format("there are more than the {} entries that the size line states; mend that line", entries));
    Array array{.owner = matrix_.data, .view = matrix_.view().transposed(), .is_vector = banner_.is_vector};
    array.warn_of_rounding(rounded_);
    return array;
  }

 private:
  [[nodiscard]] std::size_t indices() const { return banner_.is_vector ? 1 : 2; }

  [[nodiscard]] std::size_t numbers() const { return banner_.is_complex ? 2 : 1; }  // in a value

  // The first row of `column` that the array format stores: a symmetric matrix has only its lower triangle.
  [[nodiscard]] std::size_t first_row(std::size_t column) const {
    if (banner_.mirror == 0) return 0;
    return column + (banner_.mirror < 0 ? 1 : 0);
  }

  // Returns how many entries follow.
  std::size_t read_size(std::size_t bytes_max) {
    if (!records_.next(record_)) throw InputError("it is truncated before its size line; copy or save it again");
    require_cells(indices() + (banner_.is_sparse ? 1 : 0),
                  banner_.is_sparse ? "the size and the count of entries" : "the size");
    rows_ = integer_at(0, 0, limits::dimension);
    columns_ = banner_.is_vector ? 1 : integer_at(1, 0, limits::dimension);
    if (banner_.mirror != 0 && rows_ != columns_)
      record_.refuse(0, "only a square matrix has a symmetry; is it 'general'?");
    std::size_t entries = rows_ * columns_;
    if (banner_.is_sparse) {
      entries = integer_at(indices(), 0, std::size_t{1} << 53);
    } else if (banner_.mirror != 0) {
      entries = (banner_.mirror > 0 ? entries + rows_ : entries - rows_) / 2;
    }
    if (entries > records_.rest().size()) refuse_truncated(entries);
    const std::size_t bytes = saturating_product({rows_, columns_, numbers(), sizeof(double)});
    if (banner_.is_sparse && bytes > bytes_max) {
      record_.refuse(
          0,
          fmt::format(
              "made dense, this {} x {} matrix takes {}, and the limit is {}; raise --expand-to if the memory is there",
              rows_, columns_, format_bytes(bytes), format_bytes(bytes_max)));
    }
    return entries;
  }

  void read_coordinate() {
    require_cells(indices() + (banner_.is_pattern ? 0 : numbers()),
                  banner_.is_pattern ? "a position" : "a position and a value");
    const std::size_t row = integer_at(0, 1, rows_) - 1;
    const std::size_t column = banner_.is_vector ? 0 : integer_at(1, 1, columns_) - 1;
    const Value value = banner_.is_pattern ? 1 : entry_at(indices());
    if (banner_.mirror < 0 && row == column && value != 0.0)
      record_.refuse(0, "a skew-symmetric matrix has zeros on its diagonal; is it 'general'?");
    if (banner_.mirror != 0 && row != column) {
      triangles_.insert(row < column);
      if (triangles_.size() > 1)
        record_.refuse(
            0, "there are entries on both sides of the diagonal, which a symmetry would double; is it 'general'?");
    }
    place(row, column, element(row, column) + value);
  }

  [[nodiscard]] Value element(std::size_t row, std::size_t column) const {
    const std::size_t index = (column * rows_) + row;
    return banner_.is_complex ? matrix_.elements<Value>()[index] : matrix_.elements<double>()[index];
  }

  void set(std::size_t row, std::size_t column, Value value) const {
    const std::size_t index = (column * rows_) + row;
    if (banner_.is_complex) matrix_.elements<Value>()[index] = value;
    if (!banner_.is_complex) matrix_.elements<double>()[index] = value.real();
  }

  void place(std::size_t i, std::size_t j, Value value) const {
    if (banner_.is_hermitian && i == j && value.imag() != 0)
      record_.refuse(0, "a hermitian matrix has a real diagonal; is it 'symmetric' or 'general'?");
    if (banner_.mirror != 0) set(j, i, banner_.is_hermitian ? std::conj(value) : banner_.mirror * value);
    set(i, j, value);
  }

  Value entry_at(std::size_t column) { return {value_at(column), banner_.is_complex ? value_at(column + 1) : 0}; }

  void require_cells(std::size_t count, std::string_view what) const {
    if (record_.cells.size() == count) return;
    record_.refuse(std::min(count, record_.cells.size()),
                   fmt::format("the banner calls for {} here, in {}; mend the one or the other", what,
                               format_count(count, "number")));
  }

  [[nodiscard]] std::size_t integer_at(std::size_t column, std::size_t least, std::size_t most) const {
    const std::string_view text = record_.at(column);
    const double value = is_digits(text) ? read_number(text).value_or(-1) : -1;
    if (value < real(least) || value > real(most))
      record_.refuse(column, fmt::format("{} is not a whole number from {} to {}; mend it", quote(text), least, most));
    return static_cast<std::size_t>(value);
  }

  double value_at(std::size_t column) {
    const std::string_view text = record_.at(column);
    const std::optional<double> value = text.find(',') == std::string_view::npos ? read_number(text) : std::nullopt;
    if (!value && is_beyond_range(text))
      record_.refuse(column, fmt::format("{} is {}; rescale the matrix, or write inf", quote(text), beyond_range));
    if (!value) record_.refuse(column, quote(text) + " is not a number; write it like -1.5e3");
    if (is_rounded_integer(text, *value)) ++rounded_;
    return *value;
  }

  [[noreturn]] static void refuse_truncated(std::size_t entries) {
    throw InputError(fmt::format(
        "it is truncated: it has fewer than the {} entries that its size line calls for; copy or save it again",
        entries));
  }

  Banner banner_;
  Records records_;
  Record record_;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  Matrix matrix_;
  std::set<bool> triangles_;  // the sides of the diagonal on which entries were seen
  std::size_t rounded_ = 0;
};

}  // namespace

bool is_matrix_market(std::string_view text) { return !from_banner(text).empty(); }

Array parse_matrix_market(std::string_view text, std::size_t bytes_max) { return Reader(text).read(bytes_max); }

void write_matrix_market(AtomicFile& file, const MatrixView& matrix) {
  file.write(fmt::format("%%MatrixMarket matrix array {} general\n{} {}\n", matrix.is_complex ? "complex" : "real",
                         matrix.rows, matrix.columns));
  if (!matrix.is_complex) write_numbers(file, matrix.transposed(), '\n');
  for (std::size_t column = 0; matrix.is_complex && column < matrix.columns; ++column)
    write_numbers(file, interleaved(columns_of(matrix, column, 1)).view, ' ');
}

}  // namespace prorata
