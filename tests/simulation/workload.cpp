#include "tests/simulation/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>

#include "compute/kernels/storage.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/multiply/one_shot.hpp"
#include "sink/read/get.hpp"
#include "sink/store/put.hpp"
#include "sink/summa/summa.hpp"
#include "sink/upkeep/drain.hpp"
#include "tests/simulation/invariant_checker.hpp"
#include "tests/support/matrices.hpp"

namespace prorata::test {
namespace {

Precision any_precision(Random& random) { return random.chance(0.3) ? Precision::float32 : Precision::float64; }

Storage any_storage(Random& random, Precision precision) {
  if (random.chance(0.6)) return storage_of(precision);
  return std::array{Storage::float32, Storage::float16, Storage::int8, Storage::uint8}.at(random.below(4));
}

bool is_finite(const Matrix& matrix) {
  for (std::size_t i = 0; i < matrix.rows * matrix.columns; ++i) {
    if (!std::isfinite(element_at(matrix.view(), i / matrix.columns, i % matrix.columns))) return false;
  }
  return true;
}

}  // namespace

Task<void> Workload::one_shot(Session& session) {
  const Precision precision = any_precision(random_);
  const std::size_t depth = random_.between(1, 8);
  const bool is_square = random_.chance(0.3);  // so that the job may be split both ways
  const Storage storage = any_storage(random_, precision);
  const Matrix a = operand(storage, precision, random_.between(1, is_square ? 20 : 60), depth);
  const Matrix x = operand(storage_of(precision), precision, depth, random_.between(1, is_square ? 20 : 5));
  const bool is_sparse = random_.chance(0.25);
  if (is_sparse) thin_out(random_, a);
  const HeldView left = is_sparse ? sparse_of(view_as(a, storage)) : HeldView{view_as(a, storage)};
  Product product{.matrix = allocate_matrix(precision, a.rows, x.columns), .report = {}};
  const std::function<void(const Tile&)> take = [&](const Tile& tile) {
    place(product.matrix, tile.first_row, tile.first_column, tile.values);
  };
  if (random_.chance(0.15)) {
    product.report = co_await multiply_in_waves(session, left.view, x.view(), random_.between(6, 16) * kibibyte, take);
  } else {
    product = co_await multiply(session, left.view, x.view());
  }
  inspect(session, product.report, scaled_error(product.matrix, left.view, x.view()));
  count_kind(left.view, false);
}

std::set<std::size_t> Workload::matrices() const {
  const auto rows = std::views::keys(put_by_rows_);
  return {rows.begin(), rows.end()};
}

std::size_t Workload::new_matrix() {
  std::size_t rows = random_.between(1, 60);
  while (put_by_rows_.contains(rows)) ++rows;
  const Precision precision = any_precision(random_);
  storage_by_rows_[rows] = any_storage(random_, precision);
  put_by_rows_[rows] =
      operand(storage_by_rows_[rows], precision, rows, random_.between(1, std::clamp<std::size_t>(480 / rows, 8, 24)));
  if (random_.chance(0.25)) {
    thin_out(random_, put_by_rows_[rows]);
    sparse_by_rows_[rows] = sparse_of(view_as(put_by_rows_[rows], storage_by_rows_[rows]));
  }
  return rows;
}

MatrixView Workload::as_put(std::size_t rows) const {
  return sparse_by_rows_.contains(rows) ? sparse_by_rows_.at(rows).view
                                        : view_as(put_by_rows_.at(rows), storage_by_rows_.at(rows));
}

Task<void> Workload::put(Session& session, std::string name, std::size_t rows) {
  // Whatever the axis, the agents hold the same rows.
  const PutOptions options{.with_transpose = random_.chance(0.2),
                           .axis = random_.chance(0.2) ? 1 : 0,
                           .length = random_.chance(0.5) ? random_.between(1, 2 * rows) : 0};
  const MatrixView held = as_put(rows);
  const MatrixView a = options.axis == 0 ? held : held.transposed();
  const Task<std::shared_ptr<Stored>> task =
      random_.chance(0.5) ? prorata::put(session, name, a, options)
                          : prorata::put(session, name, pieces_of(a, random_.between(1, 20), options.axis), options);
  co_await task;
}

Task<void> Workload::read_some(Session& session, Stored& stored) {
  const Matrix a = put_by_rows_.at(stored.rows);
  const bool is_by_columns = stored.info.axis == 1;
  std::vector<std::size_t> rows;
  const double fraction = random_.chance(0.6) ? 1 : 0.3;
  for (std::size_t row = 0; row < a.rows; ++row) {
    if (row == 0 || random_.chance(fraction)) rows.push_back(row);
  }
  Selection selection;
  (is_by_columns ? selection.columns : selection.rows) = as_ranges(rows);
  Product copy = co_await get(session, stored, selection);
  if (is_by_columns) copy.matrix = copy_of(copy.matrix.view().transposed());
  inspect_copy(copy, copy_of(a.view(), rows), stored.front());
}

Task<void> Workload::use(Session& session, std::string name) {
  const std::shared_ptr<Stored> stored = co_await open(session, name);
  const Matrix a = put_by_rows_.at(stored->rows);
  const bool is_by_columns = stored->info.axis == 1;
  if (random_.chance(0.3)) {
    co_await read_some(session, *stored);
    co_return;
  }
  const std::size_t columns = random_.between(1, 3);
  for (std::size_t left = random_.between(1, 4); left > 0; --left) {
    const bool transposed = random_.chance(0.5);
    const MatrixView held = as_put(a.rows);
    const MatrixView view = transposed ? held.transposed() : held;
    const Matrix x = operand(storage_of(a.precision), a.precision, view.columns, columns, 0);
    // A row of a second copy mixes all scales, and once it is rebuilt, its small entries have no sign to give an
    // infinity.
    if (transposed && stored->info.has_transpose && !held.sparse && !is_finite(x)) continue;
    const Product product =
        co_await multiply(session, *stored, x.view(), transposed == is_by_columns ? Form::plain : Form::transposed);
    if (transposed && !stored->info.has_transpose) {
      inspect(session, product.report, transposed_error(product.matrix, held, x.view()));
    } else {
      inspect(session, product.report, scaled_error(product.matrix, view, x.view()));
    }
    count_kind(held, transposed && !stored->info.has_transpose);
  }
}

Task<void> Workload::put_partner(Session& session, std::string name) {
  const std::shared_ptr<Stored> left = co_await open(session, name);
  const Precision precision = random_.chance(0.8) ? left->info.precision : any_precision(random_);
  const Matrix fresh =
      random_matrix(random_, precision, left->front().columns, random_.between(1, 6), random_.chance(0.3) ? 4 : 0);
  const Matrix b = partners_.try_emplace(left->rows, fresh).first->second;
  const std::string partner = "partner of " + std::to_string(left->rows);
  co_await prorata::put(session, partner, b.view(),
                        {.axis = random_.chance(0.2) ? 1 : 0});  // by columns, it goes through the sink
}

Task<void> Workload::multiply_by_partner(Session& session, std::string name) {
  const std::shared_ptr<Stored> left = co_await open(session, name);
  const std::string partner = "partner of " + std::to_string(left->rows);
  const std::shared_ptr<Stored> right = co_await open(session, partner);
  const Matrix a = put_by_rows_.at(left->rows);
  const Matrix b = partners_.at(left->rows);
  if (!is_finite(a)) co_return;
  const std::string result = "result " + std::to_string(++results_);
  const StoredOperand first{.stored = *left, .is_transposed = left->info.axis == 1};
  const StoredOperand second{.stored = *right};
  const NewMatrix made = co_await multiply(session, first, second, result);
  for (const std::string& faulty : made.report.faulty) demand(liars.contains(faulty), "an honest agent was accused");
  const Product c = co_await get(session, *made.stored);
  demand(error_beside_all_of_b(c.matrix, a.view(), b.view()) <= 256, "a stored product was wrong");
  ++stored_products;
  co_await remove(session, result);
}

Task<void> Workload::remove_all(Session& session) {
  const std::vector<MatrixInfo> matrices = co_await list(session);
  for (const MatrixInfo& matrix : matrices) co_await remove(session, matrix.name);
}

Task<void> Workload::anything(Session& session) {
  try {
    co_await pick_one(session);
  } catch (const ClusterError&) {
    ++errors;
  } catch (const NotFound&) {
    ++errors;
  }
}

Task<void> Workload::pick_one(Session& session) {
  const std::string name = random_.chance(0.7) ? "first" : "second";
  const double choice = random_.uniform();
  if (choice < 0.35) {
    co_await one_shot(session);
  } else if (choice < 0.55) {
    co_await put(session, name);
  } else if (choice < 0.7) {
    co_await put_partner(session, name);
    co_await multiply_by_partner(session, name);
  } else if (choice < 0.87) {
    co_await use(session, name);
  } else if (choice < 0.92) {
    co_await rebalance(session, name, session.settings().tolerate);
  } else if (choice < 0.95) {
    co_await drain(session, session.settings().nodes[NodeId(random_.below(session.size()))].name);
    ++drains;
  } else {
    co_await remove(session, name);
  }
}

Matrix Workload::operand(Storage storage, Precision precision, std::size_t rows, std::size_t columns, double decades) {
  const bool is_narrow = storage != storage_of(precision);
  Matrix matrix = is_narrow ? random_entries(random_, storage, precision, rows, columns)
                            : random_matrix(random_, precision, rows, columns, random_.chance(0.3) ? decades : 0);
  if (!is_integer(storage) && random_.chance(0.2)) {
    const std::array specials{0.0, infinity, -infinity, std::numeric_limits<double>::quiet_NaN()};
    const std::size_t at = random_.below(rows * columns);
    set_element(matrix, at / columns, at % columns, specials.at(random_.below(specials.size())));
  }
  return matrix;
}

void Workload::inspect(const Session& session, const Report& report, double error) {
  if (error > (session.settings().tolerate <= 1 ? 256 : 1024))
    throw Violation(fmt::format("a product was off by {:g} eps", error));
  for (const std::string& name : report.faulty) demand(liars.contains(name), "an honest agent was accused");
  ++products;
  liars_caught += report.faulty.size();
  rows_rebuilt += report.rows_rebuilt;
}

void Workload::count_kind(const MatrixView& held, bool is_transposed) {
  ++products_by_kind[{held.sparse ? "sparse" : name_of(own_storage(held)), is_transposed}];
}

void Workload::inspect_copy(const Product& product, const Matrix& original, const Entry& entry) {
  demand(product.report.faulty.empty(), "an agent was accused of a block that it only stored");
  if ((product.report.rows_rebuilt == 0 && !entry.was_rebuilt) || entry.is_rebuilt_exactly()) {
    demand(std::ranges::equal(bytes_of(product.matrix).span(), bytes_of(original).span()), "get changed some bits");
    return;
  }
  rows_rebuilt += product.report.rows_rebuilt;
  const Matrix x = random_matrix(random_, original.precision, original.columns, 1);
  const Matrix applied = zero_matrix(original.precision, original.rows, 1);
  for (std::size_t row = 0; row < original.rows; ++row) {
    double sum = 0;
    for (std::size_t i = 0; i < x.rows; ++i)
      sum += element_at(product.matrix.view(), row, i) * element_at(x.view(), i, 0);
    set_element(applied, row, 0, sum);
  }
  demand(scaled_error(applied, original.view(), x.view()) <= 1024, "get rebuilt a row wrongly");
}

}  // namespace prorata::test
