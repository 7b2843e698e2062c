#include "sink/multiply/forward.hpp"

#include <algorithm>

#include "compute/coding/non_finite.hpp"
#include "prorata/error.hpp"
#include "sink/multiply/collector.hpp"
#include "sink/multiply/relay_plan.hpp"
#include "sink/read/rows.hpp"
#include "sink/runtime/links.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

// One job on the present layout.
struct Attempt {
  Outcome outcome = Outcome::checked;
  Product product{};  // if it was checked
  std::string losses{};
  bool lacked_memory = false;
};

Task<Attempt> attempt(StoredPart& part, const Matrix& x, Arithmetic arithmetic) {
  Session& session = part.session();
  // Paces carry over only between products that take equally long.
  Paces& paces = arithmetic == Arithmetic::native ? part.known().forward : part.known().extended;
  OpenJob job(session,
              plan_multiply(session, part.holders(), part.part().shares, part.part().id, bytes_of(x), arithmetic));
  Decoder decoder(part.layout(), part.known().weights,
                  Expectation::of_product(part.metadata().checksums, x, arithmetic, part.metadata().noise));
  Collector collector(session, job, decoder, paces.columns == x.columns ? paces.history : PaceHistory());
  const Outcome outcome = co_await collector.run(timing::holder_return_wait);
  if (outcome == Outcome::wrong) throw ClusterError(wrong_numbers_advice + job.describe_lost());
  Attempt made{.outcome = outcome, .lacked_memory = !job.refusers(Refusal::Reason::no_memory).empty()};
  if (outcome != Outcome::checked) {
    made.losses = job.describe_lost();
    co_return made;
  }
  paces = {.history = collector.history(), .columns = x.columns};
  made.product = {.matrix = decoder.product(), .report = empty_report(session)};
  collector.add_to(made.product.report);
  part.note_shares(made.product.report);
  co_return made;
}

// Returns nullopt if X is too wide.
Task<std::optional<Product>> multiply_at_once(StoredPart& part, const Matrix& x, Arithmetic arithmetic) {
  co_await measure_links(part.session(), bytes_of(x).size());
  for (std::size_t& columns_max = part.stored().columns_max;;) {
    co_await load_checksums(part);
    Attempt made = co_await attempt(part, x, arithmetic);
    if (x.columns > 1 && made.lacked_memory) columns_max = divide_up(x.columns, 2);
    if (made.outcome == Outcome::checked) co_return std::move(made.product);
    if (x.columns > columns_max) co_return std::nullopt;
    if (made.outcome == Outcome::doubtful) {
      arithmetic = Arithmetic::extended;
    } else if (const bool has_moved = co_await part.follow(); !has_moved) {
      if (made.outcome == Outcome::wrong_and_lost) throw ClusterError(wrong_numbers_advice + made.losses);
      part.fail(made.losses);
    }
  }
}

// The widest X for which the holders have free memory now.
Task<std::size_t> widest_that_fits(const StoredPart& part) {
  Poll<Probe, Status> poll(part.session(), {});
  co_await poll.hear_all(timing::hint_patience);
  const std::size_t column_bytes =
      (part.metadata().columns + part.layout().tallest()) * size_of(part.metadata().precision);
  std::size_t widest = SIZE_MAX;
  for (const std::string& holder : part.part().holders) {
    const std::optional<NodeId> node = part.session().find(holder);
    const std::optional<Status> status = node ? poll.answers()[*node] : std::nullopt;
    if (!status) continue;
    const std::size_t fitting = (status->room + working_reserve(status->memory_budget)) / column_bytes;
    widest = std::clamp<std::size_t>(fitting, 1, widest);
  }
  co_return widest;
}

}  // namespace

Task<Product> multiply_scaled(StoredPart& part, const Matrix& x, Arithmetic arithmetic) {
  std::size_t& columns_max = part.stored().columns_max;
  if (x.columns > columns_max) columns_max = co_await widest_that_fits(part);  // the shortage may have passed
  std::optional<Product> whole;
  if (x.columns <= columns_max) whole = co_await multiply_at_once(part, x, arithmetic);
  if (whole) co_return std::move(*whole);

  const Matrix result = allocate_matrix(x.precision, part.layout().rows, x.columns);
  ReportSum reports;
  for (std::size_t done = 0; done < x.columns;) {
    const std::size_t count = std::min(columns_max, x.columns - done);
    const Matrix panel = copy_of(columns_of(x.view(), done, count));
    const std::optional<Product> some = co_await multiply_at_once(part, panel, arithmetic);
    if (!some) continue;
    place(result, 0, done, some->matrix.view());
    reports.add(some->report, real(count) / real(x.columns));
    done += count;
  }
  co_return Product{.matrix = result, .report = reports.total()};
}

Task<Product> multiply_forward(StoredPart& part, const MatrixView& x, const ScaledColumns& scaled) {
  Product product = co_await multiply_scaled(part, scaled.matrix, Arithmetic::native);
  note_overflow(product.report,
                fold_and_unscale(product.matrix, part.metadata().subrows, part.metadata().exponents, scaled.exponents),
                part.metadata().precision);
  add_terms_of_a(product.matrix, part.metadata().special_entries, x, part.metadata().subrows);
  if (part.layout().is_sparse()) {
    co_await add_special_terms_of_sparse(part, std::nullopt, scaled.special_entries, product.matrix);
    co_return product;
  }
  const RowRange rows{0, part.layout().rows};
  const std::vector<RowRange> columns = as_ranges(columns_meeting_infinity(scaled.special_entries));
  Matrix signs;
  if (!columns.empty()) signs = co_await read_signs(part, std::span(&rows, 1), columns);
  add_terms_of_x(product.matrix, scaled.special_entries, {.matrix = signs.view().transposed()});
  co_return product;
}

}  // namespace prorata
