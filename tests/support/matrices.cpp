#include "tests/support/matrices.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "base/numbers.hpp"
#include "compute/kernels/storage.hpp"

namespace prorata::test {

Matrix random_matrix(Random& random, Precision precision, std::size_t rows, std::size_t columns, double decades) {
  Matrix matrix = allocate_matrix(precision, rows, columns);
  for (std::size_t row = 0; row < rows; ++row) {
    const double scale = std::pow(10.0, random.uniform(-decades, decades));
    for (std::size_t column = 0; column < columns; ++column)
      set_element(matrix, row, column, scale * random.gaussian());
  }
  return matrix;
}

Matrix random_entries(Random& random, Storage storage, Precision precision, std::size_t rows, std::size_t columns) {
  double scale = 1;
  return matrix_of(precision, rows, columns, [&](std::size_t /*row*/, std::size_t column) {
    if (column == 0) scale = std::pow(10, random.uniform(-2, 2));
    const double sign = storage == Storage::int8 && random.chance(0.5) ? -1 : 1;
    double value = is_integer(storage) ? sign * random.uniform(80, 128) : scale * random.gaussian();
    round_to(storage, std::span(&value, 1));
    return value;
  });
}

MatrixView view_as(const Matrix& matrix, Storage storage) {
  MatrixView view = matrix.view();
  if (storage != storage_of(matrix.precision)) view.convert = loader_of(storage_of(matrix.precision));
  view.storage = storage;
  return view;
}

void thin_out(Random& random, const Matrix& matrix) {
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    const double density = std::array{0.0, 0.1, 0.3, 0.3, 1.0}.at(random.below(5));
    for (std::size_t column = 0; column < matrix.columns; ++column) {
      if (!random.chance(density) || element_at(matrix.view(), row, column) == 0) set_element(matrix, row, column, 0);
    }
  }
}

HeldView sparse_of(const MatrixView& dense) {
  SparseMatrix matrix{dense.columns, own_storage(dense)};
  Rounding exact(matrix.storage);
  append_rows(matrix, dense, exact);
  HeldView held = hold(std::move(matrix));
  held.view.precision = dense.precision;
  return held;
}

Matrix matrix_of(Precision precision, std::size_t rows, std::size_t columns,
                 const std::function<double(std::size_t, std::size_t)>& value) {
  Matrix matrix = allocate_matrix(precision, rows, columns);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) set_element(matrix, row, column, value(row, column));
  }
  return matrix;
}

Matrix constant_matrix(Precision precision, std::size_t rows, std::size_t columns, double value) {
  return matrix_of(precision, rows, columns, [=](std::size_t, std::size_t) { return value; });
}

void set_element(const Matrix& matrix, std::size_t row, std::size_t column, double value) {
  with_element_type(matrix.precision,
                    [&]<typename T> { matrix.elements<T>()[(row * matrix.columns) + column] = static_cast<T>(value); });
}

double scaled_error(const Matrix& product, const MatrixView& given, const MatrixView& x) {
  const auto [a, owner] = as_dense(given);
  if (product.rows != a.rows || product.columns != x.columns) return infinity;
  double worst = 0;
  for (std::size_t row = 0; row < a.rows; ++row) {
    for (std::size_t column = 0; column < x.columns; ++column) {
      long double exact = 0;
      long double a_squares = 0;
      long double x_squares = 0;
      for (std::size_t inner = 0; inner < a.columns; ++inner) {
        const long double left = element_at(a, row, inner);
        const long double right = element_at(x, inner, column);
        if (given.sparse && left == 0 && !std::isfinite(right)) continue;
        exact += left * right;
        a_squares += left * left;
        x_squares += right * right;
      }
      const long double found = element_at(product.view(), row, column);
      if (found == exact || (std::isnan(found) && std::isnan(exact))) continue;
      const auto error = static_cast<double>(std::abs(found - exact) /
                                             (epsilon_of(product.precision) * std::sqrt(a_squares * x_squares)));
      worst = std::isnan(error) ? infinity : std::max(worst, error);
    }
  }
  return worst;
}

double transposed_error(const Matrix& product, const MatrixView& given, const MatrixView& y) {
  const auto [a, owner] = as_dense(given);
  if (product.rows != a.columns || product.columns != y.columns) return infinity;
  const auto if_finite = [](double value) -> long double { return std::isfinite(value) ? value : 0; };
  double worst = 0;
  for (std::size_t j = 0; j < y.columns; ++j) {
    std::vector<long double> exact(a.columns);
    long double bound = 0;
    for (std::size_t row = 0; row < a.rows; ++row) {
      long double squares = 0;
      for (std::size_t i = 0; i < a.columns; ++i) {
        if (given.sparse && element_at(a, row, i) == 0) continue;
        exact[i] += static_cast<long double>(element_at(a, row, i)) * element_at(y, row, j);
        squares += if_finite(element_at(a, row, i)) * if_finite(element_at(a, row, i));
      }
      bound += std::abs(if_finite(element_at(y, row, j))) * std::sqrt(squares);
    }
    for (std::size_t i = 0; i < a.columns; ++i) {
      const long double found = element_at(product.view(), i, j);
      if (found == exact[i] || (std::isnan(found) && std::isnan(exact[i]))) continue;
      const auto error = static_cast<double>(std::abs(found - exact[i]) / (epsilon_of(product.precision) * bound));
      worst = std::isnan(error) ? infinity : std::max(worst, error);
    }
  }
  return worst;
}

double moments_error(std::span<const Moments> found, const MatrixView& a) {
  if (found.size() != a.columns) return infinity;
  double worst = 0;
  const auto note = [&](long double error, long double size) {
    if (error != 0) worst = std::max(worst, std::isnan(error) ? infinity : static_cast<double>(std::abs(error) / size));
  };
  for (std::size_t column = 0; column < a.columns; ++column) {
    long double mean = 0;
    long double squares = 0;
    for (std::size_t row = 0; row < a.rows; ++row) mean += element_at(a, row, column);
    mean /= a.rows;
    for (std::size_t row = 0; row < a.rows; ++row) squares += std::pow(element_at(a, row, column) - mean, 2);
    note(found[column].count - real(a.rows), 1);
    note(found[column].mean - mean, std::sqrt(squares / a.rows));
    note(found[column].squares - squares, squares);
  }
  return worst;
}

NextPiece pieces_of(const MatrixView& matrix, std::size_t length, int axis) {
  return [=, done = std::size_t{0}, is_first = true]() mutable -> std::optional<MatrixPiece> {
    const std::size_t count = std::min(length, (axis == 0 ? matrix.rows : matrix.columns) - done);
    if (!std::exchange(is_first, false) && count == 0) return std::nullopt;
    const RowRange some{std::exchange(done, done + count), count};
    return MatrixPiece{.values =
                           axis == 0 ? slice_of(matrix, 0, some) : slice_of(matrix.transposed(), 0, some).transposed()};
  };
}

double error_beside_all_of_b(const Matrix& product, const MatrixView& a, const MatrixView& b) {
  if (product.rows != a.rows || product.columns != b.columns) return infinity;
  const auto norm_of = [](const MatrixView& matrix) {
    long double sum = 0;
    for (std::size_t i = 0; i < matrix.rows * matrix.columns; ++i)
      sum += std::pow(static_cast<long double>(element_at(matrix, i / matrix.columns, i % matrix.columns)), 2);
    return std::sqrt(sum);
  };
  const long double unit =
      std::max({epsilon_of(a.precision), epsilon_of(b.precision), epsilon_of(product.precision)}) * norm_of(b);
  double largest = 0;
  for (std::size_t row = 0; row < a.rows; ++row) {
    const long double bound = unit * norm_of(part_of(a, {.rows = {row, 1}, .columns = a.columns}));
    for (std::size_t column = 0; column < b.columns; ++column) {
      long double error = element_at(product.view(), row, column);
      for (std::size_t i = 0; i < a.columns; ++i)
        error -= static_cast<long double>(element_at(a, row, i)) * element_at(b, i, column);
      if (error != 0)
        largest = std::isnan(error) ? infinity : std::max(largest, static_cast<double>(std::abs(error) / bound));
    }
  }
  return largest;
}

Overlay random_overlay(Random& random, std::size_t nodes) {
  std::vector<std::size_t> cycle(nodes);
  std::iota(cycle.begin(), cycle.end(), 0);
  for (std::size_t i = nodes; i > 1; --i) std::swap(cycle[i - 1], cycle[random.below(i)]);
  Digraph links(nodes);
  const auto link = [&](std::size_t from, std::size_t to) {
    if (from != to && std::ranges::count(links[from], to) == 0) links[from].push_back(to);
  };
  for (std::size_t i = 0; i < nodes; ++i) link(cycle[i], cycle[(i + 1) % nodes]);
  for (std::size_t extra = random.below(nodes + 1); extra > 0; --extra) {
    const std::size_t from = random.below(nodes);
    link(from, random.below(nodes));
  }
  return {.kind = OverlayKind::custom, .links = links};
}

}  // namespace prorata::test
