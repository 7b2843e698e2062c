#include "sink/multiply/stored.hpp"

#include <algorithm>
#include <cmath>

#include "compute/kernels/complex.hpp"
#include "sink/multiply/forward.hpp"
#include "sink/multiply/transposed.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {
namespace {

// The real matrix that the agents hold, times `x`.
Task<Product> multiply_held(Session& session, Stored& stored, const MatrixView& x) {
  const ScaledColumns scaled = scale_columns(x, stored.info.precision, session.settings().for_each);
  Product whole;
  const SegmentAction multiply = [&](StoredPart& part, RowRange rows) -> Task<void> {
    Product some = co_await multiply_forward(part, x, scaled);
    some.matrix = rows_of(some.matrix, rows);
    if (rows.count == stored.rows) {
      whole = std::move(some);
      co_return;
    }
    if (!whole.matrix.data) whole.matrix = allocate_matrix(stored.info.precision, stored.rows, x.columns);
    const Matrix place = rows_of(whole.matrix, {part.entry().first_row + rows.first, rows.count});
    std::ranges::copy(bytes_of(some.matrix).span(), bytes_of(place).data());
    whole.report = sum_of(whole.report, some.report);
  };
  const RowRange all{0, stored.rows};
  co_await for_each_segment(session, stored, all, multiply);
  co_return whole;
}

Task<Product> multiply_by_second_copy(const StoredPart& first, const MatrixView& y) {
  StoredPart transpose(first.session(), first.stored(), first.entry().first_row, 1);
  co_await transpose.load();
  const ScaledColumns scaled = scale_columns(y, first.entry().precision);
  Product product = co_await multiply_forward(transpose, y, scaled);
  co_return product;
}

// The transpose of the real matrix that the agents hold, from `first_row` on, times `y`.
Task<Product> multiply_held_transposed(Session& session, Stored& stored, std::size_t first_row, const MatrixView& y) {
  std::vector<double> sums;
  Report report;
  const SegmentAction multiply = [&](StoredPart& part, RowRange rows) -> Task<void> {
    const MatrixView weights =
        part_of(y, {{part.entry().first_row + rows.first - first_row, rows.count}, 0, y.columns});
    const bool has_copy = part.entry().has_transpose && rows.count == part.entry().rows;
    const Task<Product> task =
        has_copy ? multiply_by_second_copy(part, weights) : multiply_transposed(part, rows.first, weights);
    const Product some = co_await task;
    sums.resize(some.matrix.rows * y.columns, -0.0);
    with_element_type(some.matrix.precision, [&]<typename T> {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += some.matrix.elements<T>()[i];
    });
    report = sum_of(report, some.report);
  };
  const RowRange all{first_row, y.rows};
  co_await for_each_segment(session, stored, all, multiply);

  const Precision precision = stored.info.precision;
  const Matrix result = allocate_matrix(precision, stored.front().columns, y.columns);
  store_as(storage_of(precision), sums, 1, result.data.get());
  const auto overflows = [](double sum) { return std::isfinite(sum) && std::isinf(static_cast<float>(sum)); };
  if (precision == Precision::float32)
    note_overflow(report, static_cast<std::size_t>(std::ranges::count_if(sums, overflows)), precision);
  co_return Product{.matrix = result, .report = report};
}

}  // namespace

Task<Product> multiply(Session& session, Stored& stored, MatrixView x, Form form, std::optional<RowRange> only) {
  const MatrixInfo& info = stored.info;
  const auto [rows, depth] =
      form == Form::plain ? std::pair(info.rows, info.columns) : std::pair(info.columns, info.rows);
  const RowRange inner = only.value_or(RowRange{0, depth});
  require_multipliable(rows, inner.count, x);
  const bool is_complex = info.is_complex || x.is_complex;
  if (rows == 0 || depth == 0 || x.columns == 0)
    co_return empty_product(session, info.precision, rows, x.columns, is_complex);

  const HeldView dense_x = as_dense(x);
  x = dense_x.view;
  // The adjoint times x is the conjugate of the transpose times the conjugate of x.
  const bool conjugates = form == Form::adjoint && info.is_complex;
  const Matrix conjugate_x = conjugates && x.is_complex ? copy_of(x) : Matrix();
  if (conjugate_x.data) {
    conjugate(conjugate_x);
    x = conjugate_x.view();
  }
  const bool is_forward = (form == Form::plain) == (info.axis == 0);
  Interleaved factor{.view = x};
  if (info.is_complex && is_forward) {
    factor.copy = factor_for_interleaved(x);
    factor.view = factor.copy.view();
  } else if (is_complex) {
    factor = interleaved(x);
  }
  const Task<Product> task = is_forward ? multiply_held(session, stored, factor.view)
                                        : multiply_held_transposed(session, stored, inner.first, factor.view);
  Product product = co_await task;
  if (is_complex)
    product.matrix =
        info.is_complex && !is_forward ? transposed_product_from(product.matrix) : as_complex(product.matrix);
  if (conjugates) conjugate(product.matrix);
  co_return product;
}

}  // namespace prorata
