#include "sink/multiply/stored.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "compute/coding/non_finite.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/multiply/collector.hpp"
#include "sink/multiply/stored_part.hpp"
#include "sink/runtime/operands.hpp"

namespace prorata {

void Stored::conclude(int can_lose) {
  info = info_of(entry, can_lose);
  if (can_lose >= 0) return;
  throw ClusterError(fmt::format("too many agents were lost just as {} was stored; store it again", quote(entry.name)));
}

Task<std::shared_ptr<Stored>> open(Session& session, std::string name) {
  const LookupResult found = co_await find_matrix(session, name);
  auto stored = std::make_shared<Stored>();
  stored->entry = found.entry;
  stored->info = found.info;
  co_return stored;
}

Task<Product> multiply(Session& session, Stored& stored, MatrixView x, bool transposed) {
  const Entry& entry = stored.entry;
  StoredPart part(session, stored, transposed);
  const std::size_t rows = transposed ? entry.columns : entry.rows;
  require_multipliable(rows, transposed ? entry.rows : entry.columns, x);
  if (entry.parts.empty() || x.columns == 0) co_return empty_product(session, entry.precision, rows, x.columns);

  co_await part.load();
  const ScaledColumns scaled = scale_columns(x, entry.precision);
  Product product = co_await part.multiply(scaled.matrix);
  note_overflow(product.report, unscale(product.matrix, part.metadata().exponents, scaled.exponents), entry.precision);

  add_terms_of_a(product.matrix, part.metadata().special_entries, x);
  const std::vector<std::size_t> columns = columns_meeting_infinity(scaled.special_entries);
  Matrix signs;
  if (!columns.empty()) signs = co_await part.signs_of_columns(columns);
  add_terms_of_x(product.matrix, scaled.special_entries, {.matrix = signs.view()});
  co_return product;
}

namespace {

// The stored values, in a precision that holds them.
Task<Product> fetch_values(Session& session, Stored& stored) {
  const Entry& entry = stored.entry;
  if (entry.parts.empty()) co_return empty_product(session, entry.precision, entry.rows, entry.columns);
  StoredPart part(session, stored, false);
  co_await part.load();
  Product product = co_await part.fetch();
  const Matrix& matrix = product.matrix;
  const std::vector<Exponent> unscaled_columns(entry.columns);
  note_overflow(product.report, unscale(matrix, part.metadata().exponents, unscaled_columns), matrix.precision);
  if (entry.storage != storage_of(matrix.precision) && (product.report.rows_rebuilt > 0 || entry.was_rebuilt)) {
    for_each_panel({matrix.view()}, {0, matrix.rows}, [&](RowRange rows, std::span<double> values) {
      round_to(entry.storage, values);
      store_as(storage_of(matrix.precision), values, 1, rows_of(matrix, rows).data.get());
    });
  }
  with_element_type(matrix.precision, [&]<typename T> {
    for (const SpecialEntry& special : part.metadata().special_entries)
      matrix.elements<T>()[(special.row * entry.columns) + special.column] = static_cast<T>(special.value);
  });
  if (product.report.rows_rebuilt > 0 && !is_integer(entry.storage)) {
    product.report.warnings.push_back(
        fmt::format("{} had to be rebuilt from parity, and so match what was stored to rounding, not bit for bit",
                    format_count(product.report.rows_rebuilt, "row")));
  } else if (entry.was_rebuilt) {
    product.report.warnings.emplace_back(
        "some rows were once rebuilt from parity, and so match what was stored to rounding, not bit for bit");
  }
  co_return product;
}

void convert(Product& product, Storage type, void* out) {
  const Matrix& matrix = product.matrix;
  Rounding rounding(type);
  for_each_panel({matrix.view()}, {0, matrix.rows}, [&](RowRange rows, std::span<double> values) {
    for (std::size_t row = 0; row < rows.count; ++row)
      rounding.apply(rows.first + row, values.subspan(row * matrix.columns, matrix.columns));
    store_as(type, values, 1, static_cast<std::byte*>(out) + (rows.first * matrix.columns * size_of(type)));
  });
  if (std::optional<std::string> warning = rounding.warning()) product.report.warnings.push_back(std::move(*warning));
}

}  // namespace

Task<Product> get(Session& session, Stored& stored) {
  Product product = co_await fetch_values(session, stored);
  if (product.matrix.precision == stored.entry.precision) co_return product;
  const Matrix narrowed = allocate_matrix(stored.entry.precision, product.matrix.rows, product.matrix.columns);
  convert(product, storage_of(narrowed.precision), narrowed.data.get());
  product.matrix = narrowed;
  co_return product;
}

Task<Report> get_as(Session& session, Stored& stored, Storage type, void* out) {
  require_storage_type(type);
  Product product = co_await fetch_values(session, stored);
  convert(product, type, out);
  co_return std::move(product.report);
}

}  // namespace prorata
