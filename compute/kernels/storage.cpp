#include "compute/kernels/storage.hpp"

#include <fmt/format.h>

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>

#include "prorata/error.hpp"

namespace prorata {
namespace {

constexpr double float16_max = 65504;

template <typename Action>
decltype(auto) with_entry_type(Storage storage, Action action) {
  switch (storage) {
    case Storage::float32: return action.template operator()<float>();
    case Storage::float16: return action.template operator()<Eigen::half>();
    case Storage::int8: return action.template operator()<std::int8_t>();
    case Storage::uint8: return action.template operator()<std::uint8_t>();
    case Storage::int16: return action.template operator()<std::int16_t>();
    default: return action.template operator()<double>();
  }
}

// Adding 1.5 * 2^52 * step leaves no bits for anything finer than `step`, which is a power of two.
double round_to_multiple(double value, double step) { return (value + (0x1.8p52 * step)) - (0x1.8p52 * step); }

// The nearest value of T. Going to float16 through float32 would round twice, and so differ from NumPy.
template <typename T>
double nearest(double value) {
  if constexpr (std::is_integral_v<T>) {
    const double above_min =
        value > std::numeric_limits<T>::min() ? value : std::numeric_limits<T>::min();  // also for NaN
    return round_to_multiple(std::min<double>(above_min, std::numeric_limits<T>::max()), 1);
  } else if constexpr (std::is_same_v<T, Eigen::half>) {
    const auto power_of_two = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & (std::uint64_t{0x7ff} << 52));
    const double rounded = round_to_multiple(value, std::clamp(power_of_two, 0x1p-14, 0x1p16) * 0x1p-10);
    return std::copysign(std::abs(rounded) > float16_max ? std::numeric_limits<double>::infinity() : rounded, value);
  } else {
    return static_cast<T>(value);
  }
}

template <typename T>
void load_run(const void* data, std::ptrdiff_t first, std::ptrdiff_t stride, std::size_t count, double* out) {
  const T* entries = static_cast<const T*>(data) + first;
  if (stride == 1) {
    for (std::size_t i = 0; i < count; ++i) out[i] = static_cast<double>(entries[i]);
  } else {
    for (std::size_t i = 0; i < count; ++i)
      out[i] = static_cast<double>(entries[static_cast<std::ptrdiff_t>(i) * stride]);
  }
}

const char* range_of(Storage storage) {
  if (storage == Storage::int8) return "whole numbers from -128 to 127";
  if (storage == Storage::uint8) return "whole numbers from 0 to 255";
  return storage == Storage::float16 ? "numbers up to 65504 in size" : "numbers up to 3.4e38 in size";
}

}  // namespace

decltype(MatrixView::convert) loader_of(Storage storage) {
  return with_entry_type(storage, []<typename T> { return &load_run<T>; });
}

void store_as(Storage storage, std::span<const double> values, double factor, void* out) {
  with_entry_type(storage, [&]<typename T> {
    std::ranges::transform(values, static_cast<T*>(out),
                           [factor](double value) { return static_cast<T>(nearest<T>(value * factor)); });
  });
}

void round_to(Storage storage, std::span<double> values) {
  with_entry_type(storage, [&]<typename T> {
    for (double& value : values) value = nearest<T>(value);
  });
}

std::string Rounding::describe_entry(std::size_t row, std::size_t column,
                                     std::span<const std::uint32_t> columns) const {
  if (orientation_.is_complex) column /= 2;
  if (!columns.empty()) column = columns[column];
  if (orientation_.is_by_columns) std::swap(row, column);
  return fmt::format("row {}, column {}", row + 1, column + 1);
}

void Rounding::apply(std::size_t row, std::span<double> values, std::span<const std::uint32_t> columns) {
  before_.assign(values.begin(), values.end());
  round_to(storage_, values);
  std::optional<std::size_t> largest;
  for (std::size_t column = 0; column < values.size(); ++column) {
    const double change = std::abs(values[column] - before_[column]);
    if (is_integer(storage_) ? change != 0 : std::isinf(change)) {
      throw InputError(fmt::format("{} holds only {}, but {} (counting from 1) is {}; choose a wider type",
                                   name_of(storage_), range_of(storage_), describe_entry(row, column, columns),
                                   before_[column]));
    }
    if (change > largest_change_) std::tie(largest_change_, largest) = std::pair(change, column);
  }
  if (largest) place_ = fmt::format("{}, from {}", describe_entry(row, *largest, columns), before_[*largest]);
}

std::optional<std::string> Rounding::warning() const {
  if (largest_change_ == 0) return std::nullopt;
  return fmt::format("rounding to {} changed entries by up to {:.3g} (at {})", name_of(storage_), largest_change_,
                     place_);
}

}  // namespace prorata
