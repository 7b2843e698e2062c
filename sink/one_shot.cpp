#include "sink/one_shot.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "compute/non_finite.hpp"
#include "prorata/error.hpp"
#include "sink/allotment.hpp"
#include "sink/collector.hpp"
#include "sink/operands.hpp"

namespace prorata {
namespace {

constexpr Duration agreement_grace = 500ms;

// Beyond one for each node that could die, for agents that keep coming back only to fail again.
constexpr std::size_t spare_attempts = 4;

class OneShot {
 public:
  OneShot(Session& session, const MatrixView& a, const MatrixView& x)
      : session_(session),
        a_(a),
        x_(x),
        scaled_(scale_columns(x, common_precision(a.precision, x.precision))),
        report_(empty_report(session)) {}

  Task<Product> run() {
    for (std::size_t fruitless = 0; !is_complete_;) {
      const std::size_t missing_before = selection().rows();
      co_await attempt();
      if (!is_complete_ && selection().rows() == missing_before && ++fruitless > session_.size() + spare_attempts) {
        throw ClusterError("agents keep failing before they deliver anything; last of all:" + last_losses_);
      }
    }
    add_terms_of_a(result_, a_patches_, x_);
    const std::vector<std::size_t> columns = columns_meeting_infinity(scaled_.patches);
    add_terms_of_x(result_, scaled_.patches, {.matrix = a_.transposed(), .chosen = columns});
    co_return Product{.matrix = result_, .report = std::move(report_)};
  }

 private:
  [[nodiscard]] RowSelection selection() const { return {.matrix = a_, .chosen = missing_}; }
  [[nodiscard]] Precision precision() const { return scaled_.matrix.precision; }

  Task<Nothing> attempt() {
    const RowSelection rows = selection();
    Encoder encoder = co_await survey(session_, rows, precision());
    proposal_.message = {.request = {},
                         .demand = work_of(rows.rows(), x_.rows, x_.columns),
                         .kind = work_kind(precision(), x_.columns),
                         .ignores_backlog = session_.settings().ignores_backlog};
    Allotment allotment = co_await allot(session_, proposal_);
    if (allotment.nodes.empty()) throw ClusterError("no agent can take the job:" + last_losses_);
    const Bytes x_bytes = bytes_of(scaled_.matrix);
    const Layout layout = lay_out(
        session_, allotment,
        {.rows = rows.rows(), .row_bytes = encoder.row_bytes(), .result_row_bytes = x_.columns * size_of(precision())},
        x_bytes.size());
    note_start(allotment, encoder);

    OpenJob job(session_, upload_spec(session_, Action::multiply, layout, allotment.nodes, &encoder, x_bytes));
    Decoder decoder(layout, {.precision = precision(),
                             .depth = x_.rows,
                             .weights = encoder.weights(),
                             .checksums = checksums_of_product(encoder.survey().checksums, scaled_.matrix)});
    Collector collector(session_, job, decoder);
    const Outcome outcome = co_await collector.run(0s);
    if (outcome == Outcome::wrong) throw ClusterError(wrong_numbers_advice);

    // Rows are kept only if they pass a check of their own.
    const std::vector<RowRange> decoded = decoder.decoded_rows();
    if (outcome == Outcome::checked ||
        (outcome == Outcome::lost_blocks &&
         decoder.passes(checksums_of_product(encoder.checksums_of(decoded), scaled_.matrix)))) {
      collector.add_to(report_);
      keep(decoder.product(), decoded, encoder.survey());
    }
    if (!is_complete_) note_losses(job, allotment);
    co_return Nothing{};
  }

  void note_start(const Allotment& allotment, const Encoder& encoder) {
    report_.warnings.insert(report_.warnings.end(), allotment.warnings.begin(), allotment.warnings.end());
    if (!missing_.empty()) return;
    a_patches_ = encoder.survey().patches;
    for (AgentReport& agent : report_.agents) agent.share = 0;
    for (std::size_t holder = 0; holder < allotment.nodes.size(); ++holder) {
      report_.agents[allotment.nodes[holder]].share = allotment.offers[holder].claim;
    }
  }

  void note_losses(const OpenJob& job, const Allotment& allotment) {
    last_losses_ = job.describe_lost();
    proposal_.shunned.merge(job.refusers());
    std::vector<std::string> lost;
    for (std::size_t holder = 0; holder < allotment.nodes.size(); ++holder) {
      if (job.progress.paces[holder].lost) lost.push_back(job.spec().names[holder]);
    }
    report_.warnings.push_back(
        fmt::format("lost {}, so the rest agreed again on {}", join(lost), format_count(selection().rows(), "row")));
  }

  // Moves the decoded rows of an attempt's product into the result, and out of missing_.
  void keep(const Matrix& product, std::span<const RowRange> decoded, const Survey& survey) {
    const RowSelection rows = selection();
    if (missing_.empty()) result_ = product;
    std::vector<bool> is_decoded(product.rows);
    for (const RowRange& range : decoded) {
      unscale(rows_of(product, range), std::span(survey.exponents).subspan(range.first, range.count),
              scaled_.exponents);
      for (std::size_t row = range.first; row < range.first + range.count; ++row) {
        is_decoded[row] = true;
        if (missing_.empty()) continue;
        std::ranges::copy(bytes_of(rows_of(product, {row, 1})).span(),
                          bytes_of(rows_of(result_, {missing_[row], 1})).data());
      }
    }
    std::vector<std::size_t> still_missing;
    for (std::size_t row = 0; row < product.rows; ++row) {
      if (!is_decoded[row]) still_missing.push_back(rows.source_row(row));
    }
    missing_ = std::move(still_missing);
    is_complete_ = missing_.empty();
  }

  Session& session_;
  MatrixView a_;
  MatrixView x_;
  ScaledColumns scaled_;
  Proposal proposal_{.message = {}, .grace = agreement_grace, .shunned = {}};
  std::vector<Patch> a_patches_;
  std::vector<std::size_t> missing_;  // empty at first too, which selects all rows
  bool is_complete_ = false;
  Matrix result_;
  Report report_;
  std::string last_losses_;
};

// Turns the product of the transposes into the one asked for, and its counts into that one's rows.
void transpose_back(Product& product) {
  const double rows_per_row = real(product.matrix.columns) / real(product.matrix.rows);
  const auto convert = [&](std::size_t& rows) {
    rows = static_cast<std::size_t>(std::ceil(real(rows) * rows_per_row));
  };
  convert(product.report.rows_rebuilt);
  for (AgentReport& agent : product.report.agents) convert(agent.rows_computed);
  product.matrix = copy_of({.matrix = product.matrix.view().transposed()});
}

}  // namespace

Task<Product> multiply(Session& session, MatrixView a, MatrixView x) {
  require_within_limits(a);
  require_multipliable(a.rows, a.columns, x);
  if (a.rows == 0 || a.columns == 0 || x.columns == 0) {
    co_return empty_product(session, common_precision(a.precision, x.precision), a.rows, x.columns);
  }
  // Every agent gets all of X but only its part of A, so the larger operand is the one to code.
  const bool is_swapped = x.columns > a.rows;
  OneShot job(session, is_swapped ? x.transposed() : a, is_swapped ? a.transposed() : x);
  Product product = co_await job.run();
  if (is_swapped) transpose_back(product);
  co_return product;
}

}  // namespace prorata
