#include "sink/multiply/transposed.hpp"

#include <algorithm>
#include <cmath>

#include "compute/coding/non_finite.hpp"
#include "prorata/error.hpp"
#include "sink/multiply/forward.hpp"
#include "sink/multiply/transposed_round.hpp"
#include "sink/read/rows.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {
namespace {

constexpr double columns_bound_by_memory = 8;  // up to which a product's time does not depend on its width

constexpr double weight_of_probes = 1e-3;

Task<void> load_check(StoredPart& part, Report& report) {
  if (part.known().transposed_check) co_return;
  const ScaledColumns probes =
      TransposedCheck::draw_probes(part.metadata().columns, part.metadata().precision, part.session().new_seed());
  const Product probed = co_await multiply_scaled(part, probes.matrix, Arithmetic::extended);
  for (const std::string& name : probed.report.faulty) note_faulty(report, name);
  PartCache& known = part.known();
  known.transposed_check.emplace(probes, probed.matrix, probed.report.rows_rebuilt > 0, part.metadata().noise);
  // The probes took a different time, so they give the first product only a rough scale.
  known.transposed = known.extended;
  for (PaceRecord& record : known.transposed.history)
    record = {weight_of_probes * record.seconds, weight_of_probes * record.blocks};
  for (HolderId holder = 0; holder < known.extended.history.size(); ++holder) {
    if (known.extended.history[holder].blocks == 0) known.late.insert(holder);
  }
}

PaceHistory history_for(const Paces& paces, std::size_t columns) {
  const double factor =
      std::max(real(columns), columns_bound_by_memory) / std::max(real(paces.columns), columns_bound_by_memory);
  PaceHistory history = paces.history;
  for (PaceRecord& record : history) record = {factor * record.seconds, record.blocks, factor * record.jitter};
  return history;
}

// The holders that were late, and have said nothing since. They and the lost ones are asked, so that they can return.
std::set<HolderId> silent_holders(const StoredPart& part) {
  Session& session = part.session();
  std::set<HolderId>& late = part.known().late;
  const Holders holders = part.holders();
  for (HolderId holder = 0; holder < holders.nodes.size(); ++holder) {
    const std::optional<NodeId>& node = holders.nodes[holder];
    if (!node || !session.awaits(*node)) late.erase(holder);
    if (node && (late.contains(holder) || session.is_lost(*node))) session.send(*node, Probe{session.new_stamp()});
  }
  return late;
}

// Plans the first round, and gives lost holders a moment to return if it cannot do without them.
Task<std::optional<TransposedPlan>> plan_first(const TransposedWork& work, const Weights& weights,
                                               const PaceHistory& history, const std::set<HolderId>& avoided) {
  Session& session = work.part.session();
  const Layout& layout = work.part.layout();
  ByHolder<Pace> paces(layout.holders);
  PaceTracker(layout, history).estimate(paces, 0);
  discount_stragglers(layout, history, paces);
  Poll<Probe, Status> poll(session, {});
  for (const Instant deadline = session.now() + timing::holder_return_wait;;) {
    std::optional<TransposedPlan> plan = plan_transposed(layout, weights, usable_for(work, paces), avoided);
    if (plan || session.now() >= deadline) co_return plan;
    co_await poll.next(deadline);
  }
}

Task<std::optional<TransposedRound::Sum>> sum_up(TransposedWork& work, const Weights& weights) {
  PartCache& known = work.part.known();
  const PaceHistory history = history_for(known.transposed, work.columns);
  const std::set<HolderId> avoided = silent_holders(work.part);
  const std::optional<TransposedPlan> plan = co_await plan_first(work, weights, history, avoided);
  if (!plan) co_return std::nullopt;
  TransposedRound round(work, weights, *plan, avoided, history);
  std::optional<TransposedRound::Sum> sum = co_await round.run();
  if (sum && work.arithmetic == Arithmetic::native)
    known.transposed = {.history = round.history(), .columns = work.columns};
  if (sum) known.late.merge(round.debtors());
  co_return sum;
}

// The product of the finite entries, or nullopt if `y` is too wide for the holders.
Task<std::optional<Product>> multiply_at_once(StoredPart& part, std::size_t first_row, const MatrixView& y) {
  Report report = empty_report(part.session());
  for (Arithmetic arithmetic = Arithmetic::native;;) {
    co_await load_check(part, report);
    const ScaledWeights scaled = scale_weights(y, first_row, part.layout(), part.metadata());
    TransposedWork work{.part = part, .arithmetic = arithmetic, .columns = y.columns, .report = report};
    const std::optional<TransposedRound::Sum> sum = co_await sum_up(work, scaled.weights);
    if (sum) {
      work.report.rows_rebuilt = sum->rows_rebuilt;
      part.note_shares(work.report);
      note_overflow(work.report, unscale_columns(sum->matrix, scaled.exponents), Precision::float64);
      co_return Product{.matrix = sum->matrix, .report = work.report};
    }
    for (const std::string& name : work.report.faulty) note_faulty(report, name);
    if (work.is_too_wide) co_return std::nullopt;
    const std::string losses = losses_of(work);
    if (work.is_doubtful) {
      arithmetic = Arithmetic::extended;
    } else if (const bool has_moved = co_await part.follow(); !has_moved) {
      if (!work.report.faulty.empty()) throw ClusterError(wrong_numbers_advice + losses);
      part.fail(losses);
    }
  }
}

void add_terms_of_part(const StoredPart& part, std::size_t first_row, const MatrixView& y, const Matrix& product) {
  std::vector<SpecialEntry> in_transpose;
  for (const SpecialEntry& special : special_entries_in(part.metadata().special_entries, {first_row, y.rows}))
    in_transpose.push_back(
        {.row = special.column, .column = special.row - first_row, .value = special.value, .lost = special.lost});
  add_terms_of_a(product, in_transpose, y);
}

Task<void> add_terms_of_y(StoredPart& part, std::size_t first_row, const MatrixView& y, const Matrix& product) {
  const std::vector<SpecialEntry> in_y = non_finite_entries_of(y);
  if (part.layout().is_sparse()) {
    co_await add_special_terms_of_sparse(part, first_row, in_y, product);
    co_return;
  }
  std::vector<RowRange> rows = as_ranges(columns_meeting_infinity(in_y));
  for (RowRange& range : rows) range.first += first_row;
  const RowRange columns{0, product.rows};
  Matrix signs;
  if (!rows.empty()) signs = co_await read_signs(part, rows, std::span(&columns, 1));
  add_terms_of_x(product, in_y, {.matrix = signs.view()});
}

}  // namespace

Task<Product> multiply_transposed(StoredPart& part, std::size_t first_row, const MatrixView& y) {
  const HeldView repeated = part.metadata().subrows.repeat(y, first_row);
  const std::size_t first_subrow = part.metadata().subrows.first_of(first_row);
  Matrix result;
  ReportSum reports;
  for (std::size_t done = 0, width = y.columns; done < y.columns;) {
    const MatrixView panel = columns_of(repeated.view, done, std::min(width, y.columns - done));
    const std::optional<Product> some = co_await multiply_at_once(part, first_subrow, panel);
    if (!some) {
      width = divide_up(panel.columns, 2);
      continue;
    }
    if (done == 0)
      result = width == y.columns ? some->matrix : allocate_matrix(Precision::float64, some->matrix.rows, y.columns);
    if (result.data != some->matrix.data) place(result, 0, done, some->matrix.view());
    reports.add(some->report, real(panel.columns) / real(y.columns));
    done += panel.columns;
  }
  add_terms_of_part(part, first_subrow, repeated.view, result);
  co_await add_terms_of_y(part, first_row, y, result);
  co_return Product{.matrix = result, .report = reports.total()};
}

}  // namespace prorata
