// Brings the entries of a sparse matrix into order: by rows, with ascending columns and each place once.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/mappings.hpp"
#include "compute/sparse/compressed.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

constexpr std::size_t entries_at_once = 128;

// A counting sort by rows, and then a sort within each row. It holds doubles, so that duplicates add up exactly.
class Sorter {
 public:
  // `type` describes the entries.
  Sorter(const MatrixView& shape, const MatrixView& type)
      : type_(type),
        parts_(type.is_complex ? 2 : 1),
        matrix_{.columns = shape.columns,
                .is_complex = type.is_complex,
                .starts = std::vector<std::size_t>(shape.rows + 2)} {}

  // First count() every entry, then call make_room(), and then place() every entry.
  void count(std::span<const std::uint32_t> rows) {
    for (const std::uint32_t row : rows) ++matrix_.starts[row + 2];
  }
  void count(std::size_t row, std::size_t entries) { matrix_.starts[row + 2] += entries; }

  void make_room() {
    std::inclusive_scan(matrix_.starts.begin(), matrix_.starts.end(), matrix_.starts.begin());
    reserve_in_huge_pages(matrix_.indices, matrix_.starts.back());
    reserve_in_huge_pages(matrix_.values, matrix_.starts.back() * parts_ * sizeof(double));
    matrix_.indices.resize(matrix_.starts.back());
    matrix_.values.resize(matrix_.starts.back() * parts_ * sizeof(double));
    matrix_.starts.pop_back();
  }

  // `place_of` gives the row and column of an entry. It is called in the order of the entries.
  void place(Range entries, auto place_of) {
    std::vector<double> loaded;
    for (std::size_t first = entries.first; first < entries.end(); first += entries_at_once) {
      const Range some = overlap({first, entries_at_once}, entries);
      load_entries(type_, some, loaded);
      // The places are scattered, so all are fetched before any is written.
      std::array<std::pair<std::size_t, std::uint32_t>, entries_at_once> places;
      for (std::size_t i = 0; i < some.count; ++i) {
        const auto [row, column] = place_of(some.first + i);
        const std::size_t at = matrix_.starts[row + 1]++;
        places[i] = {at, static_cast<std::uint32_t>(column)};
        __builtin_prefetch(&matrix_.indices[at], 1);
        __builtin_prefetch(value_at(at), 1);
      }
      for (std::size_t i = 0; i < some.count; ++i) {
        matrix_.indices[places[i].first] = places[i].second;
        move(&loaded[i * parts_], value_at(places[i].first));
      }
    }
  }

  HeldView finish() {
    std::size_t kept = 0;
    for (std::size_t row = 0, first = 0; row < matrix_.rows(); ++row) {
      const Range entries{first, matrix_.starts[row + 1] - first};
      first = entries.end();
      sort(entries);
      matrix_.starts[row + 1] = kept = add_up_duplicates(entries, kept);
    }
    keep_first_rows(matrix_, matrix_.rows());
    const std::optional<Storage> storage = storage_of_sums();
    HeldView sorted = hold(std::move(matrix_));
    sorted.view.precision = type_.precision;
    sorted.view.storage = storage;
    // A view with neither a type nor a conversion is in its precision, and stays so.
    if (own_storage(sorted.view) != Storage::float64 || type_.convert != nullptr)
      sorted.view.convert = loader_of(Storage::float64);
    return sorted;
  }

 private:
  [[nodiscard]] double* value_at(std::size_t entry) {
    return reinterpret_cast<double*>(matrix_.values.data()) + (entry * parts_);
  }
  void move(const double* from, double* to) const {
    to[0] = from[0];
    to[parts_ - 1] = from[parts_ - 1];
  }

  void sort(Range entries) {
    const std::span columns = std::span(matrix_.indices).subspan(entries.first, entries.count);
    if (std::ranges::is_sorted(columns)) return;
    order_.clear();
    for (const std::uint32_t column : columns) order_.emplace_back(column, order_.size());
    std::ranges::sort(order_);
    unsorted_.assign(value_at(entries.first), value_at(entries.end()));
    for (std::size_t i = 0; i < entries.count; ++i) {
      columns[i] = order_[i].first;
      move(&unsorted_[order_[i].second * parts_], value_at(entries.first + i));
    }
  }

  // Moves a sorted row to the entries from `to` on, and returns its new end.
  std::size_t add_up_duplicates(Range entries, std::size_t to) {
    for (std::size_t from = entries.first; from < entries.end(); ++from) {
      if (from > entries.first && matrix_.indices[from] == matrix_.indices[to - 1]) {
        for (std::size_t part = 0; part < parts_; ++part) value_at(to - 1)[part] += value_at(from)[part];
        has_sums_ = true;
        continue;
      }
      matrix_.indices[to] = matrix_.indices[from];
      move(value_at(from), value_at(to++));
    }
    return to;
  }

  // Sums of floats are rounded to the entries' type. Sums of integers that outgrow theirs become float64.
  std::optional<Storage> storage_of_sums() {
    const Storage storage = own_storage(type_);
    const std::span values(value_at(0), value_at(matrix_.indices.size()));
    if (has_sums_ && !is_integer(storage)) round_to(storage, values);
    if (!has_sums_ || !is_integer(storage))
      return type_.convert == nullptr && storage == Storage::float32 ? storage : type_.storage;
    const auto [least, most] = std::ranges::minmax(values);
    std::array extremes{least, most};
    round_to(storage, extremes);
    return extremes == std::array{least, most} ? storage : Storage::float64;
  }

  MatrixView type_;
  std::size_t parts_;
  SparseMatrix matrix_;  // until make_room() has run, the count of row i is in starts[i + 2]
  bool has_sums_ = false;
  std::vector<std::pair<std::uint32_t, std::size_t>> order_;
  std::vector<double> unsorted_;
};

void require_below(std::span<const std::uint32_t> indices, std::size_t count, const char* noun) {
  std::uint32_t largest = 0;
  for (const std::uint32_t index : indices) largest = std::max(largest, index);
  if (indices.empty() || largest < count) return;
  throw InputError(
      fmt::format("a sparse matrix has an entry in {0} {1}, but only {2} {0}s (counting from 0); mend its indices",
                  noun, static_cast<std::int32_t>(largest), count));
}

bool has_ascending_columns(const MatrixView& sparse) {
  for (std::size_t row = 0; row < sparse.rows; ++row) {
    const std::span columns = indices_of(sparse, entries_in(sparse, {row, 1}));
    if (std::ranges::adjacent_find(columns, std::greater_equal()) != columns.end()) return false;
  }
  return true;
}

}  // namespace

HeldView canonical(const MatrixView& sparse) {
  const bool is_by_columns = sparse.sparse && sparse.sparse->is_by_columns;
  const std::span starts = starts_of(sparse);
  if (!std::ranges::is_sorted(starts))
    throw InputError("a sparse matrix has a row or column that ends before it starts; mend its index pointers");
  const Range entries{starts.front(), entry_count(sparse)};
  const std::span indices = indices_of(sparse, entries);
  require_below(indices, is_by_columns ? sparse.rows : sparse.columns, is_by_columns ? "row" : "column");
  if (!is_by_columns && has_ascending_columns(sparse)) return {.view = sparse};

  Sorter sorter(sparse, sparse);
  if (is_by_columns) sorter.count(indices);
  for (std::size_t row = 0; !is_by_columns && row < sparse.rows; ++row)
    sorter.count(row, starts[row + 1] - starts[row]);
  sorter.make_room();
  sorter.place(entries, [&, line = std::size_t{0}](std::size_t entry) mutable {
    while (starts[line + 1] <= entry) ++line;
    const std::size_t index = indices[entry - entries.first];
    return is_by_columns ? std::pair(index, line) : std::pair(line, index);
  });
  return sorter.finish();
}

HeldView from_coordinates(const MatrixView& shape, std::span<const std::uint32_t> rows,
                          std::span<const std::uint32_t> columns, const MatrixView& values) {
  require_below(rows, shape.rows, "row");
  require_below(columns, shape.columns, "column");
  Sorter sorter(shape, values);
  sorter.count(rows);
  sorter.make_room();
  sorter.place({0, rows.size()},
               [&](std::size_t entry) { return std::pair<std::size_t, std::size_t>(rows[entry], columns[entry]); });
  return sorter.finish();
}

}  // namespace prorata
