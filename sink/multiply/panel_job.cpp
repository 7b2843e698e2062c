#include "sink/multiply/panel_job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.hpp"
#include "compute/blocks/sparse.hpp"
#include "compute/coding/non_finite.hpp"
#include "prorata/error.hpp"
#include "sink/multiply/collector.hpp"
#include "sink/multiply/relay_plan.hpp"
#include "sink/runtime/links.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

// Fruitless waves allowed beyond one for each node, for agents that keep coming back only to fail again.
constexpr std::size_t spare_attempts = 4;
// Multiplying an entry by this many columns takes about as long as reading it from memory.
constexpr double columns_per_read = 16;

}  // namespace

Proposal one_shot_proposal(const Session& session, const MatrixView& a, std::size_t rows, const MatrixView& x) {
  const Precision precision = common_precision(a.precision, x.precision);
  const LayoutRequest request = one_shot_request(a, rows, x);
  const double row_work = a.sparse ? sparse_work_of(precision, entries_per_row(a) + 1, x.columns)
                                   : work_of(one_shot_storage(a, precision), precision, 1, x.rows, x.columns);
  const Traffic traffic{.upfront_bytes = real(x.rows) * real(request.result_row_bytes),
                        .bytes_per_work = real(std::max(request.row_bytes.data, request.result_row_bytes)) / row_work};
  return {.message = {.request = {},
                      .demand = std::max(real(rows) * row_work, 1.0),
                      .kind = a.sparse ? WorkKind::sparse : work_kind(precision, x.columns),
                      .ignores_backlog = session.settings().ignores_backlog,
                      .traffic = traffic},
          .grace = timing::one_shot_grace,
          .excluded = {},
          .granularity =
              Granularity::of(real(rows) * real(entries_per_row(a)) * std::max(1.0, real(x.columns) / columns_per_read),
                              session.settings().holder_entries_min),
          .bytes = request.data_bytes() + (x.rows * request.result_row_bytes)};
}

LayoutRequest one_shot_request(const MatrixView& a, std::size_t rows, const MatrixView& x) {
  const Precision precision = common_precision(a.precision, x.precision);
  const Storage storage = one_shot_storage(a, precision);
  return {.rows = rows,
          .row_bytes = a.sparse ? RowBytes{SparseBlock::bytes_for(storage, 1, entries_per_row(a))}
                                : row_bytes_of(storage, precision, x.rows),
          .result_row_bytes = x.columns * size_of(precision),
          .is_integer = is_integer(storage)};
}

PanelJob::PanelJob(Session& session, const MatrixView& a, const MatrixView& x)
    : session_(session),
      cut_(a.sparse ? subrows_.cut(a, Subrows::length_for(a)) : HeldView{a}),
      a_(cut_.view),
      x_(x),
      scaled_(scale_columns(x, common_precision(a.precision, x.precision), session.settings().for_each)),
      missing_(a_.rows),
      exponents_(a_.rows),
      report_(empty_report(session)) {
  std::iota(missing_.begin(), missing_.end(), 0);
}

Task<Product> PanelJob::run(Start start) {
  for (std::size_t fruitless = 0; !missing_.empty();) {
    const std::size_t missing_before = missing_.size();
    Start now = std::exchange(start, {});
    co_await wave(std::move(now));
    if (missing_.size() == missing_before && ++fruitless > session_.size() + spare_attempts)
      throw ClusterError("agents keep failing before they deliver anything; last of all:" + last_losses_);
  }
  note_overflow(report_, fold_and_unscale(result_, subrows_, exponents_, scaled_.exponents), precision());
  add_terms_of_a(result_, special_in_a_, x_, subrows_);
  if (!a_.sparse) {
    const std::vector<std::size_t> columns = columns_meeting_infinity(scaled_.special_entries);
    add_terms_of_x(result_, scaled_.special_entries, {.matrix = a_.transposed(), .chosen = columns});
  } else if (!scaled_.special_entries.empty()) {
    const SparseSpecialTerms terms(result_, scaled_.special_entries);
    for_each_entry(a_, [&](std::size_t subrow, std::size_t column, double entry) {
      terms.add(subrows_.row_of(subrow), column, entry);
    });
  }
  co_return Product{.matrix = result_, .report = std::move(report_)};
}

Task<void> PanelJob::wave(Start start) {
  Assignment assignment = start.assignment.value_or(Assignment{});
  if (!start.assignment) {
    Proposal proposal = one_shot_proposal(session_, a_, missing_.size(), x_);
    proposal.excluded = excluded_;
    assignment = co_await agree_on_shares(session_, proposal);
  }
  if (assignment.nodes.empty()) throw ClusterError("no agent can take the job:" + last_losses_);
  const Bytes x_bytes = bytes_of(scaled_.matrix);
  assignment.keep_few(session_.settings().tolerate, 2 * one_shot_proposal(session_, a_, missing_.size(), x_).bytes,
                      link_factors(session_), session_.new_seed());
  LayoutRequest request = one_shot_request(a_, missing_.size(), x_);
  const std::vector<std::size_t> starts = starts_of_missing();
  if (a_.sparse) request.sparse = {starts, one_shot_storage(a_, precision()), longest_in(starts)};
  request.rows = rows_for_a_wave(session_, assignment, request, x_bytes.size());
  const Layout layout = lay_out(session_, assignment, request, x_bytes.size());
  report_.warnings.insert(report_.warnings.end(), assignment.warnings.begin(), assignment.warnings.end());

  const bool is_whole = request.rows == a_.rows;
  std::optional<Encoder> own;
  if (!is_whole || start.encoder == nullptr) {
    const RowSelection rows{.matrix = a_, .chosen = std::span(missing_).first(is_whole ? 0 : request.rows)};
    Encoder scanned = co_await scan(session_, rows, precision(), one_shot_storage(a_, precision()));
    start.encoder = &own.emplace(std::move(scanned));
  }
  Encoder& encoder = *start.encoder;
  OpenJob job(session_, plan_multiply(session_, Holders::at(session_, layout, assignment.nodes), assignment.claims(),
                                      &encoder, x_bytes, arithmetic_));
  const auto expect = [&](std::span<const Checksums> of_a) {
    return Expectation::of_product(of_a, scaled_.matrix, arithmetic_, 0);
  };
  Decoder decoder(layout, encoder.weights(), expect(encoder.metadata().checksums));
  Collector collector(session_, job, decoder);
  const Outcome outcome = co_await collector.run(0s, start.are_others_idle);
  if (outcome == Outcome::wrong) throw ClusterError(wrong_numbers_advice);
  if (outcome == Outcome::doubtful) {
    arithmetic_ = Arithmetic::extended;
    co_return;
  }

  // The rows of an unfinished wave are kept only if they pass a check of their own.
  const std::vector<RowRange> decoded = decoder.decoded_rows();
  if (outcome == Outcome::checked ||
      (outcome != Outcome::wrong_and_lost && decoder.excess(expect(encoder.checksums_of(decoded))).over_usual <= 1)) {
    collector.add_to(report_);
    keep(decoder.product(), decoded, encoder.metadata());
  }
  if (outcome != Outcome::checked) note_losses(job, missing_.size());
}

// As if the missing rows of a sparse A were a matrix of their own.
std::vector<std::size_t> PanelJob::starts_of_missing() const {
  std::vector<std::size_t> starts{0};
  for (std::size_t i = 0; a_.sparse && i < missing_.size(); ++i)
    starts.push_back(starts.back() + entries_in(a_, {missing_[i], 1}).count);
  return starts;
}

void PanelJob::note_losses(const OpenJob& job, std::size_t rows_left) {
  last_losses_ = job.describe_lost();
  session_.survey.expires = {};
  excluded_.merge(job.refusers());
  std::vector<std::string> lost;
  for (HolderId holder = 0; holder < job.holders().names.size(); ++holder) {
    if (job.progress.paces[holder].lost) lost.push_back(job.holders().names[holder]);
  }
  if (lost.empty()) return;
  report_.warnings.push_back(
      fmt::format("lost {}, so the rest agreed again on {}", join(lost), format_count(rows_left, "row")));
}

// Moves the decoded rows of a wave's product into the result, and out of missing_.
void PanelJob::keep(const Matrix& product, std::span<const RowRange> decoded, const MatrixMetadata& metadata) {
  const bool is_whole = product.rows == a_.rows;
  if (!result_.data || is_whole) result_ = is_whole ? product : allocate_matrix(precision(), a_.rows, x_.columns);
  std::vector<bool> is_decoded(missing_.size());
  for (const RowRange& range : decoded) {
    for (std::size_t row = range.first; row < range.first + range.count; ++row) {
      is_decoded[row] = true;
      exponents_[missing_[row]] = metadata.exponents[row];
      if (is_whole) continue;
      std::ranges::copy(bytes_of(rows_of(product, {row, 1})).span(),
                        bytes_of(rows_of(result_, {missing_[row], 1})).data());
    }
  }
  for (const SpecialEntry& special : metadata.special_entries) {
    if (is_decoded[special.row])
      special_in_a_.push_back(
          {.row = missing_[special.row], .column = special.column, .value = special.value, .lost = special.lost});
  }
  std::vector<std::size_t> still_missing;
  for (std::size_t row = 0; row < missing_.size(); ++row) {
    if (!is_decoded[row]) still_missing.push_back(missing_[row]);
  }
  missing_ = std::move(still_missing);
}

}  // namespace prorata
