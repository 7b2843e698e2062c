#include "tests/simulation/ledger.hpp"

#include <cmath>
#include <set>
#include <string_view>

#include "prorata/error.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/read/get.hpp"
#include "sink/store/append.hpp"
#include "sink/store/put.hpp"
#include "tests/simulation/invariant_checker.hpp"
#include "tests/support/matrices.hpp"

namespace prorata::test {
namespace {

constexpr std::size_t width = 12;

}  // namespace

Task<void> Ledger::create(Session& session) {
  const std::size_t number = new_append(random_.chance(0.3) ? 0 : random_.between(1, 30));
  appends_[number].place = 0;
  const PutOptions options{.storage = storage_, .sparse = random_.chance(0.3)};
  old_handle_ = co_await put(session, name, appends_[number].rows.view(), options);
}

Task<void> Ledger::append(Session& session, bool may_fail) {
  const std::size_t number = new_append(random_.chance(0.2) ? random_.between(10, 40) : random_.between(1, 3));
  const Matrix rows = appends_[number].rows;
  try {
    const std::shared_ptr<Stored> before = co_await open(session, name);
    const NextPiece next = pieces_of(rows.view(), random_.between(1, 20));
    const std::shared_ptr<Stored> after = co_await prorata::append(session, *before, next);
    demand(appends_[number].place.value_or(after->rows - rows.rows) == after->rows - rows.rows,
           "an append misreported its place");
    appends_[number].place = after->rows - rows.rows;
    ++appended;
  } catch (const Error& error) {
    if (!may_fail) throw;
    appends_[number].was_refused = std::string_view(error.what()).find("cannot be sure") == std::string_view::npos;
    unsure += appends_[number].was_refused ? 0U : 1U;
  }
}

Task<void> Ledger::audit(Session& session) {
  const std::shared_ptr<Stored> stored = co_await open(session, name);
  const Product read = co_await get(session, *stored);
  const Matrix expected = allocate_matrix(Precision::float64, stored->rows, width);
  std::set<std::size_t> seen;
  for (std::size_t row = 0; row < stored->rows;) {
    const auto number = static_cast<std::size_t>(std::lround(element_at(read.matrix.view(), row, 0)));
    demand(number < appends_.size() && seen.insert(number).second, "an append was doubled");
    Append& append = appends_[number];
    demand(!append.was_refused, "an append that had failed for certain is there");
    demand(append.place.value_or(row) == row, "an append has moved");
    demand(row + append.rows.rows <= stored->rows, "an append was torn");
    append.place = row;
    place(expected, row, 0, append.rows.view());
    row += append.rows.rows;
  }
  for (std::size_t number = 0; number < appends_.size(); ++number)
    demand(!appends_[number].place || appends_[number].rows.rows == 0 || seen.contains(number), "an append was lost");
  for (std::size_t i = 0; i < expected.rows * width; ++i)
    demand(std::abs(read.matrix.elements<double>()[i] - expected.elements<double>()[i]) < 1e-8,
           "an appended row was wrong");
  merges += stored->segments.size() < seen.size() ? 1U : 0U;
  co_await check_products(session, *stored, expected);
  co_await check_products(session, *old_handle_, expected);
  if (random_.chance(0.5)) old_handle_ = stored;
}

std::size_t Ledger::new_append(std::size_t rows) {
  const std::size_t number = appends_.size();
  const auto entry = [&](std::size_t /*row*/, std::size_t column) {
    return real(column == 0 ? number : random_.between(100, 255) * random_.below(2));
  };
  appends_.push_back({.rows = matrix_of(Precision::float64, rows, width, entry)});
  return number;
}

Task<void> Ledger::check_products(Session& session, Stored& stored, const Matrix& values) {
  const Matrix a = rows_of(values, {0, stored.rows});
  const Matrix x = random_matrix(random_, Precision::float64, width, 2);
  const Product forward = co_await multiply(session, stored, x.view());
  demand(scaled_error(forward.matrix, a.view(), x.view()) <= 1024, "a product of segments was wrong");
  const Product back = co_await multiply(session, stored, forward.matrix.view(), Form::transposed);
  demand(transposed_error(back.matrix, a.view(), forward.matrix.view()) <= 1024,
         "a transposed product of segments was wrong");
}

}  // namespace prorata::test
