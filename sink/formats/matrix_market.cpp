#include "sink/formats/matrix_market.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <complex>
#include <numeric>

#include "base/limits.hpp"
#include "base/mappings.hpp"
#include "base/text.hpp"
#include "compute/kernels/complex.hpp"
#include "compute/kernels/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/records.hpp"
#include "sink/formats/sparse_array.hpp"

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

// A line of plain numbers between blanks. Each take_ returns whether it found what it was to take.
struct PlainLine {
  const char* next;
  const char* end;

  void skip_blanks() {
    while (next != end && (*next == ' ' || *next == '\t')) ++next;
  }
  [[nodiscard]] bool is_at_gap() const { return next != end && static_cast<unsigned char>(*next) <= ' '; }

  bool take_index(std::size_t count, std::size_t& index) {
    skip_blanks();
    std::size_t number = 0;
    for (; next != end && *next >= '0' && *next <= '9' && number <= count; ++next)
      number = (10 * number) + static_cast<std::size_t>(*next - '0');
    index = number - 1;
    return index < count && is_at_gap();
  }

  // A large integer may have to be rounded, which gets a warning. An infinity may stand for a number beyond the range.
  bool take_number(double& number) {
    skip_blanks();
    const auto [after, error] = fast_float::from_chars(next, end, number);
    const bool may_be_rounded =
        std::abs(number) >= 0x1p53 && std::all_of(next, after, [](char mark) { return mark != '.' && mark != 'e'; });
    next = after;
    return error == std::errc{} && !may_be_rounded && std::isfinite(number) && is_at_gap();
  }

  bool take_end() {
    skip_blanks();
    if (next != end && *next == '\r') ++next;
    if (next == end || *next != '\n') return false;
    ++next;
    return true;
  }
};

bool is_ascending(std::span<const std::uint32_t> major, std::span<const std::uint32_t> minor) {
  for (std::size_t i = 1; i < major.size(); ++i) {
    if (std::pair(major[i], minor[i]) <= std::pair(major[i - 1], minor[i - 1])) return false;
  }
  return true;
}

class Reader {
 public:
  explicit Reader(std::string_view text) : banner_(read_banner(text)), records_(text, ' ') {}

  Array read(std::size_t bytes_max) {
    const std::size_t entries = read_size(bytes_max);
    // A file this long was written by a program, and programs end their last line.
    const bool may_be_cut = entries >= 100 && static_cast<unsigned char>(records_.rest().back()) > ' ';
    const HeldView matrix = banner_.is_sparse ? read_coordinates(entries, bytes_max) : read_array(entries);
    if (records_.next(record_))
      record_.refuse(
          0, fmt::format("there are more than the {} entries that the size line states; mend that line", entries));
    Array array{.owner = matrix.owner, .view = matrix.view, .is_vector = banner_.is_vector};
    array.warn_of_rounding(rounded_);
    if (may_be_cut) array.warnings.emplace_back("its last line has no end, so its last number may have been cut short");
    return array;
  }

 private:
  struct Coordinate {
    std::size_t row = 0;
    std::size_t column = 0;
    Value value = 1;
  };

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
    if (banner_.is_sparse) require_sides_within({.rows = rows_, .columns = columns_}, bytes_max);
    return entries;
  }

  HeldView read_array(std::size_t entries) {
    // Transposed, as its entries come column by column.
    const Matrix matrix = zero_matrix(Precision::float64, columns_, rows_, banner_.is_complex);
    const auto set = [&](std::size_t row, std::size_t column, Value value) {
      if (banner_.is_complex) matrix.elements<Value>()[(column * rows_) + row] = value;
      if (!banner_.is_complex) matrix.elements<double>()[(column * rows_) + row] = value.real();
    };
    for (std::size_t done = 0, row = first_row(0), column = 0; done < entries; ++done, ++row) {
      if (!records_.next(record_)) refuse_truncated(entries);
      require_cells(numbers(), "one value");
      if (row == rows_) row = first_row(++column);
      const Value value = entry_at(0);
      if (const char* objection = objection_to({row, column, value})) record_.refuse(0, objection);
      if (banner_.mirror != 0) set(column, row, reflection_of(value));  // NOLINT(readability-suspicious-call-argument)
      set(row, column, value);
    }
    return {.view = matrix.view().transposed(), .owner = matrix.data};
  }

  HeldView read_coordinates(std::size_t entries, std::size_t bytes_max) {
    const std::size_t most = std::min(entries, records_.rest().size() / 2) * (banner_.mirror != 0 ? 2 : 1);
    require_entries_within(most,
                           std::max(bytes_max, 4 * records_.rest().size()));  // a large file may grow in proportion
    reserve_in_huge_pages(entry_rows_, most);
    reserve_in_huge_pages(entry_columns_, most);
    reserve_in_huge_pages(entry_values_, most * numbers());
    for (std::size_t left = entries; (left -= read_plain_lines(left)) > 0; --left) {
      if (!records_.next(record_)) refuse_truncated(entries);
      require_cells(indices() + (banner_.is_pattern ? 0 : numbers()),
                    banner_.is_pattern ? "a position" : "a position and a value");
      const Coordinate entry{.row = integer_at(0, 1, rows_) - 1,
                             .column = banner_.is_vector ? 0 : integer_at(1, 1, columns_) - 1,
                             .value = banner_.is_pattern ? 1 : entry_at(indices())};
      if (const char* objection = objection_to(entry)) record_.refuse(0, objection);
      add(entry);
    }
    MatrixView values = row_major(entry_values_.data(), 1, entry_rows_.size());
    values.is_complex = banner_.is_complex;
    if (is_ascending(entry_rows_, entry_columns_)) return in_place(values, false);
    if (is_ascending(entry_columns_, entry_rows_)) return in_place(values, true);
    return from_coordinates({.rows = rows_, .columns = columns_}, entry_rows_, entry_columns_, values);
  }

  // Most files list their entries row by row or column by column, so they need no sorting and no copy.
  HeldView in_place(const MatrixView& values, bool is_by_columns) {
    std::vector<std::size_t> starts((is_by_columns ? columns_ : rows_) + 1);
    for (const std::uint32_t line : is_by_columns ? entry_columns_ : entry_rows_) ++starts[line + 1];
    std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
    std::vector<std::uint32_t>& indices = is_by_columns ? entry_rows_ : entry_columns_;
    const MatrixView view = compressed({starts.data(), indices.data(), is_by_columns}, values, rows_, columns_);
    auto arrays = std::tuple(std::move(starts), std::move(indices), std::move(entry_values_));
    return {view, std::make_shared<decltype(arrays)>(std::move(arrays))};
  }

  // Reads up to `most` entries as programs write them, and returns how many. It leaves any other line to Records, which
  // is ten times slower, but knows all spellings and names what is wrong.
  std::size_t read_plain_lines(std::size_t most) {
    const std::string_view text = records_.rest();
    std::size_t lines = 0;
    const char* done = text.data();
    for (Coordinate entry; lines < most && !banner_.is_vector; ++lines) {
      PlainLine line{done, text.data() + text.size()};
      std::array<double, 2> parts{1, 0};
      if (!line.take_index(rows_, entry.row) || !line.take_index(columns_, entry.column) ||
          (!banner_.is_pattern && !line.take_number(parts[0])) || (banner_.is_complex && !line.take_number(parts[1])) ||
          !line.take_end())
        break;
      entry.value = {parts[0], parts[1]};
      if (objection_to(entry) != nullptr) break;
      add(entry);
      done = line.next;
    }
    records_.skip(static_cast<std::size_t>(done - text.data()), lines);
    return lines;
  }

  [[nodiscard]] const char* objection_to(const Coordinate& entry) const {
    if (banner_.mirror == 0) return nullptr;
    if (entry.row != entry.column && is_upper_ && is_upper_ != (entry.row < entry.column))
      return "there are entries on both sides of the diagonal, which a symmetry would double; is it 'general'?";
    if (entry.row == entry.column && banner_.mirror < 0 && entry.value != 0.0)
      return "a skew-symmetric matrix has zeros on its diagonal; is it 'general'?";
    if (entry.row == entry.column && banner_.is_hermitian && entry.value.imag() != 0)
      return "a hermitian matrix has a real diagonal; is it 'symmetric' or 'general'?";
    return nullptr;
  }

  [[nodiscard]] Value reflection_of(Value value) const {
    return banner_.is_hermitian ? std::conj(value) : banner_.mirror * value;
  }

  void add(const Coordinate& entry) {
    list(entry);
    if (banner_.mirror == 0 || entry.row == entry.column) return;
    is_upper_ = entry.row < entry.column;
    list({entry.column, entry.row, reflection_of(entry.value)});
  }

  void list(const Coordinate& entry) {
    entry_rows_.push_back(static_cast<std::uint32_t>(entry.row));
    entry_columns_.push_back(static_cast<std::uint32_t>(entry.column));
    entry_values_.push_back(entry.value.real());
    if (banner_.is_complex) entry_values_.push_back(entry.value.imag());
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
    if (value == 0 && least == 1)
      record_.refuse(column, fmt::format("Matrix Market counts from 1 to {}; add 1 to every index", most));
    if (value < real(least) || value > real(most))
      record_.refuse(column, fmt::format("{} is not a whole number from {} to {}, in digits alone; mend it",
                                         quote(text), least, most));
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
  std::vector<std::uint32_t> entry_rows_;
  std::vector<std::uint32_t> entry_columns_;
  std::vector<double> entry_values_;
  std::optional<bool> is_upper_;  // the side of the diagonal on which entries were seen
  std::size_t rounded_ = 0;
};

}  // namespace

bool is_matrix_market(std::string_view text) { return !from_banner(text).empty(); }

Array parse_matrix_market(std::string_view text, std::size_t bytes_max) { return Reader(text).read(bytes_max); }

void write_matrix_market(AtomicFile& file, const SparseMatrix& matrix) {
  std::string text =
      fmt::format("%%MatrixMarket matrix coordinate {} general\n{} {} {}\n", matrix.is_complex ? "complex" : "real",
                  matrix.rows(), matrix.columns, matrix.indices.size());
  const MatrixView view = matrix.view();
  std::vector<double> parts;
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    for (std::size_t entry = matrix.starts[row]; entry < matrix.starts[row + 1]; ++entry) {
      fmt::format_to(std::back_inserter(text), "{} {}", row + 1, matrix.indices[entry] + 1);
      load_entries(view, {entry, 1}, parts);
      for (const double part : parts) append_number(text += ' ', part);
      text += '\n';
      if (text.size() >= mebibyte) file.write(std::exchange(text, {}));
    }
  }
  file.write(text);
}

void write_matrix_market(AtomicFile& file, const MatrixView& matrix) {
  file.write(fmt::format("%%MatrixMarket matrix array {} general\n{} {}\n", matrix.is_complex ? "complex" : "real",
                         matrix.rows, matrix.columns));
  if (!matrix.is_complex) write_numbers(file, matrix.transposed(), '\n');
  for (std::size_t column = 0; matrix.is_complex && column < matrix.columns; ++column)
    write_numbers(file, interleaved(columns_of(matrix, column, 1)).view, ' ');
}

}  // namespace prorata
