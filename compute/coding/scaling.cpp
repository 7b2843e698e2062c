#include "compute/coding/scaling.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>

namespace prorata {
namespace {

// Whether a plain sum of squares met no overflow, underflow or non-finite entry that matters.
bool is_trustworthy(double sum_of_squares) { return std::isfinite(sum_of_squares) && sum_of_squares > 1e-270; }

int exponent_of(double value) {
  int exponent = 0;
  std::frexp(value, &exponent);
  return exponent;
}

Exponent exponent_of_norm(double sum_of_squares, int shift = 0) {
  return static_cast<Exponent>(exponent_of(std::sqrt(sum_of_squares)) + shift);
}

// A large X is cut into a few parts for the sink's cores, since the agents wait until it is scaled.
std::vector<RowRange> parts_of_rows(const MatrixView& x) {
  constexpr std::size_t entries_min = 1 << 18;
  constexpr std::size_t parts_max = 16;
  return split({0, x.rows}, std::max({divide_up(entries_min, std::max<std::size_t>(x.columns, 1)),
                                      divide_up(x.rows, parts_max), parts_max}));
}

void measure_columns(const MatrixView& x, ScaledColumns& scaled, ForEach for_each) {
  const std::vector<RowRange> parts = parts_of_rows(x);
  std::vector<std::vector<double>> by_part(parts.size(), std::vector<double>(x.columns));
  for_each(parts.size(), [&](std::size_t part) {
    double* const own = by_part[part].data();
    for_each_panel({x}, parts[part], [&](RowRange rows, std::span<const double> panel) {
      for (std::size_t row = 0; row < rows.count; ++row) {
        const double* values = &panel[row * x.columns];
        for (std::size_t column = 0; column < x.columns; ++column) own[column] += values[column] * values[column];
      }
    });
  });
  std::vector<double> sums(x.columns);
  for (const std::vector<double>& own : by_part) std::ranges::transform(sums, own, sums.begin(), std::plus());
  std::vector<double> line;
  for (std::size_t column = 0; column < x.columns; ++column) {
    if (is_trustworthy(sums[column])) {
      scaled.exponents.push_back(exponent_of_norm(sums[column]));
      continue;
    }
    line.resize(x.rows);
    gather({.matrix = x.transposed()}, {.rows = {column, 1}, .columns = x.rows}, line.data());
    const std::size_t known = scaled.special_entries.size();
    scaled.exponents.push_back(measure_line(line, scaled.special_entries));
    for (SpecialEntry& special : std::span(scaled.special_entries).subspan(known)) {
      special = {.row = special.column, .column = column, .value = special.value};
    }
  }
}

// For an exponent of a normal number. std::ldexp() would take longer than all else that is done with a row of one
// entry.
double power_of_two(int exponent) {
  constexpr int bias = std::numeric_limits<double>::max_exponent - 1;
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + bias)
                               << (std::numeric_limits<double>::digits - 1));
}

template <typename T>
std::size_t unscale_as(T* product, std::span<const Exponent> row_exponents,
                       std::span<const Exponent> column_exponents) {
  // With exponents up to 500, the two factors multiply to a normal number and the result is rounded only once.
  const auto is_moderate = [](Exponent exponent) { return exponent == all_zero || std::abs(exponent) <= 500; };
  const auto factor_of = [&](Exponent exponent) {
    return exponent != all_zero && is_moderate(exponent) ? power_of_two(exponent) : 0;
  };
  const bool columns_are_moderate = std::ranges::all_of(column_exponents, is_moderate);
  std::vector<double> factors(column_exponents.size());
  std::ranges::transform(column_exponents, factors.begin(), factor_of);

  // Scaled entries are at most about 1, so only rows whose exponents reach this can overflow.
  const int risky =
      std::numeric_limits<T>::max_exponent - 16 - (column_exponents.empty() ? 0 : std::ranges::max(column_exponents));
  std::size_t overflowed = 0;
  for (const Exponent exponent : row_exponents) {
    if (columns_are_moderate && is_moderate(exponent)) {
      const double factor = factor_of(exponent);
      for (std::size_t j = 0; j < factors.size(); ++j) product[j] = static_cast<T>(product[j] * (factor * factors[j]));
    } else {
      for (std::size_t j = 0; j < factors.size(); ++j)
        product[j] = std::ldexp(product[j], exponent + column_exponents[j]);
    }
    for (std::size_t j = 0; exponent >= risky && j < factors.size(); ++j)
      overflowed += std::isinf(product[j]) ? 1U : 0U;
    product += factors.size();
  }
  return overflowed;
}

}  // namespace

Scale::Scale(Exponent exponent) {
  const int shift = exponent == all_zero ? 0 : -exponent;
  first_ = std::ldexp(1.0, shift / 2);
  second_ = std::ldexp(1.0, shift - (shift / 2));
}

void drop_non_finite(std::span<double> values) {
  for (double& value : values) value = std::isfinite(value) ? value : 0;
}

std::optional<Exponent> exponent_from_square(double square) {
  return is_trustworthy(square) ? std::optional(exponent_of_norm(square)) : std::nullopt;
}

Exponent measure_line(std::span<const double> line, std::vector<SpecialEntry>& special_entries) {
  const double plain = Eigen::Map<const Eigen::VectorXd>(line.data(), std::ssize(line)).squaredNorm();
  if (is_trustworthy(plain)) return exponent_of_norm(plain);

  double largest = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (std::isfinite(line[i])) {
      largest = std::max(largest, std::abs(line[i]));
    } else {
      special_entries.push_back({.row = 0, .column = i, .value = line[i]});
    }
  }
  if (largest == 0) return all_zero;
  const int shift = exponent_of(largest);
  const Scale scale(static_cast<Exponent>(shift));
  double sum = 0;
  for (const double value : line) sum += std::isfinite(value) ? scale(value) * scale(value) : 0;
  return exponent_of_norm(sum, shift);
}

ScaledColumns scale_columns(const MatrixView& x, Precision precision, ForEach for_each) {
  ScaledColumns scaled{.matrix = allocate_matrix(precision, x.rows, x.columns), .exponents = {}, .special_entries = {}};
  measure_columns(x, scaled, for_each);
  const std::vector<Scale> scales(scaled.exponents.begin(), scaled.exponents.end());
  const auto scale_panel = [&](RowRange rows, std::span<double> panel) {
    if (!scaled.special_entries.empty()) drop_non_finite(panel);
    with_element_type(precision, [&]<typename T> {
      for (std::size_t row = 0; row < rows.count; ++row) {
        const double* from = &panel[row * x.columns];
        T* to = scaled.matrix.elements<T>() + ((rows.first + row) * x.columns);
        for (std::size_t column = 0; column < x.columns; ++column)
          to[column] = static_cast<T>(scales[column](from[column]));
      }
    });
  };
  const std::vector<RowRange> parts = parts_of_rows(x);
  for_each(parts.size(), [&](std::size_t part) { for_each_panel({x}, parts[part], scale_panel); });
  return scaled;
}

std::size_t unscale(const Matrix& product, std::span<const Exponent> row_exponents,
                    std::span<const Exponent> column_exponents) {
  return with_element_type(product.precision, [&]<typename T> {
    return unscale_as(product.elements<T>(), row_exponents, column_exponents);
  });
}

std::size_t fold_and_unscale(Matrix& product, const Subrows& subrows, std::span<const Exponent> subrow_exponents,
                             std::span<const Exponent> column_exponents) {
  if (subrows.continued.empty()) return unscale(product, subrow_exponents, column_exponents);
  std::vector<Exponent> by_row;
  auto next = subrows.continued.begin();
  for (RowRange own; own.end() < subrow_exponents.size();) {
    for (own = {own.end(), 1}; next != subrows.continued.end() && *next == own.end(); ++next) ++own.count;
    const Exponent largest = by_row.emplace_back(std::ranges::max(subrow_exponents.subspan(own.first, own.count)));
    for (std::size_t subrow = own.first; subrow < own.end(); ++subrow) {
      if (subrow_exponents[subrow] == largest) continue;
      const double factor = std::ldexp(1.0, subrow_exponents[subrow] - largest);
      with_element_type(product.precision, [&]<typename T> {
        for (T& entry : std::span(product.elements<T>() + (subrow * product.columns), product.columns))
          entry = static_cast<T>(entry * factor);
      });
    }
  }
  product = subrows.fold(product);
  return unscale(product, by_row, column_exponents);
}

}  // namespace prorata
