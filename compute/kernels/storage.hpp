#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "prorata/matrix.hpp"

// Conversions between doubles and the storage types.
namespace prorata {

inline constexpr std::array all_storages{Storage::float64, Storage::float32, Storage::float16,
                                         Storage::int8,    Storage::uint8,   Storage::int16};

// The type in which a view's entries are held by default.
inline Storage own_storage(const MatrixView& view) { return view.storage.value_or(storage_of(view.precision)); }

// Such as "int8" or "complex128". Complex entries with narrower parts have no name of their own.
constexpr const char* name_of(Storage storage, bool is_complex) {
  return storage <= Storage::float32 ? name_of_dtype(static_cast<Precision>(storage), is_complex) : name_of(storage);
}

// Whether every value of `narrow` is also one of `wide`.
constexpr bool holds_all_of(Storage wide, Storage narrow) {
  return wide == narrow || (!is_integer(wide) && size_of(wide) > size_of(narrow) && narrow != Storage::int16);
}

// A function like MatrixView::convert, for native elements of that type.
decltype(MatrixView::convert) loader_of(Storage storage);

// Writes `values` times `factor`, rounded to the nearest. Integers are clamped to their range.
void store_as(Storage storage, std::span<const double> values, double factor, void* out);

// Rounds to the nearest value of the type. Beyond its range, floats become infinite and integers are clamped.
void round_to(Storage storage, std::span<double> values);

// How the rows and columns that the agents hold relate to the user's.
struct Orientation {
  bool is_by_columns = false;  // they hold the transpose
  bool is_complex = false;     // they hold two columns for each of the user's

  bool operator==(const Orientation&) const = default;
};

// Rounds the rows of a matrix to a storage type, and keeps track of what that changes.
class Rounding {
 public:
  explicit Rounding(Storage storage, Orientation orientation = {}) : storage_(storage), orientation_(orientation) {}

  // Throws InputError at an entry that would overflow, or that an integer type does not hold exactly. A sparse row
  // comes with its `columns`.
  void apply(std::size_t row, std::span<double> values, std::span<const std::uint32_t> columns = {});

  [[nodiscard]] double largest_change() const { return largest_change_; }
  [[nodiscard]] std::optional<std::string> warning() const;

 private:
  [[nodiscard]] std::string describe_entry(std::size_t row, std::size_t column,
                                           std::span<const std::uint32_t> columns) const;

  Storage storage_;
  Orientation orientation_;
  std::vector<double> before_;
  double largest_change_ = 0;
  std::string place_;  // of that change
};

}  // namespace prorata
