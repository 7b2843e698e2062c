#include "sink/stored.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "compute/non_finite.hpp"
#include "sink/catalog.hpp"
#include "sink/collector.hpp"
#include "sink/manifest_download.hpp"
#include "sink/operands.hpp"
#include "wire/codec.hpp"

namespace prorata {
namespace {

// Long enough for a broken connection to be dialled again.
constexpr Duration patience = 1s;

constexpr std::size_t picked_columns_max = 16;

// One part of a stored matrix, in use by one call.
class PartInUse {
 public:
  PartInUse(Session& session, Stored& stored, std::size_t index)
      : session_(session),
        entry_(stored.entry),
        part_(stored.entry.parts.at(index)),
        slot_(stored.parts.at(index)),
        is_transposed_(index == 1) {}

  Task<Nothing> load() {
    if (!slot_) {
      std::string losses;
      std::optional<Manifest> manifest = co_await download_manifest(session_, part_, losses);
      if (!manifest) co_await explain_failure(losses);
      slot_.emplace(validated(std::move(manifest).value_or(Manifest{})));
    }
    known_ = &*slot_;
    co_return Nothing{};
  }

  [[nodiscard]] const Survey& survey() const { return known_->manifest.survey; }

  // The scaled matrix times `x`, or itself if `x` is empty; checked.
  Task<Product> run(const Matrix& x) {
    const bool is_fetch = !x.data;
    const Layout& layout = known_->manifest.layout;
    OpenJob job(session_, spec(is_fetch ? Action::fetch : Action::multiply, bytes_of(x)),
                is_fetch ? Wanted::originals : Wanted::soonest);
    Decoder decoder(layout, {.precision = survey().precision,
                             .depth = x.rows,
                             .weights = known_->weights,
                             .checksums = is_fetch ? survey().checksums : checksums_of_product(survey().checksums, x)});
    Collector collector(session_, job, decoder, known_->history_columns == x.columns ? known_->history : PaceHistory());
    const Outcome outcome = co_await collector.run(patience);
    if (outcome == Outcome::lost_blocks) {
      const std::string losses = job.describe_lost();
      co_await explain_failure(losses);
    }
    if (outcome != Outcome::checked) throw ClusterError(wrong_numbers_advice + job.describe_lost());
    known_->history = collector.history();
    known_->history_columns = x.columns;

    Product product{.matrix = decoder.product(), .report = empty_report(session_)};
    collector.add_to(product.report);
    for (std::size_t holder = 0; holder < layout.holders; ++holder) {
      if (const auto node = job.spec().nodes[holder])
        product.report.agents[*node].share = known_->manifest.shares[holder];
    }
    co_return product;
  }

  // Some columns of the matrix, one to a row, right in sign and finiteness only.
  Task<Matrix> signs_of_columns(const std::vector<std::size_t>& columns) {
    // A few are picked by a product; for many, that would take more than the whole matrix does.
    const bool are_few = columns.size() <= picked_columns_max;
    Matrix picker;
    if (are_few) {
      picker = zero_matrix(survey().precision, survey().checksums.size(), columns.size());
      with_element_type(picker.precision, [&]<typename T> {
        for (std::size_t i = 0; i < columns.size(); ++i) picker.elements<T>()[(columns[i] * columns.size()) + i] = 1;
      });
    }
    const Product picked = co_await run(picker);
    const double noise = picked.report.rows_rebuilt > 0 ? 128 * epsilon_of(survey().precision) : 0;
    const Matrix signs = allocate_matrix(Precision::float64, columns.size(), picked.matrix.rows);
    const std::span values(signs.elements<double>(), signs.rows * signs.columns);
    gather(
        {.matrix = picked.matrix.view().transposed(), .chosen = std::span(columns).first(are_few ? 0 : columns.size())},
        {.rows = {0, signs.rows}, .columns = signs.columns}, values.data());
    std::ranges::replace_if(values, [&](double value) { return std::abs(value) <= noise; }, 0.0);
    for (const Patch& patch : survey().patches) {
      const auto found = std::ranges::lower_bound(columns, patch.column);
      if (found == columns.end() || *found != patch.column) continue;
      values[(static_cast<std::size_t>(found - columns.begin()) * signs.columns) + patch.row] = patch.value;
    }
    co_return signs;
  }

 private:
  [[nodiscard]] Manifest validated(Manifest manifest) const {
    const auto shape = std::pair(manifest.layout.rows, manifest.survey.checksums.size());
    require(
        shape == (is_transposed_ ? std::pair(entry_.columns, entry_.rows) : std::pair(entry_.rows, entry_.columns)) &&
            manifest.survey.precision == entry_.precision && manifest.layout.holders == part_.holders.size(),
        "a manifest that suits its entry");
    return manifest;
  }

  [[nodiscard]] JobSpec spec(Action action, Bytes attached) const {
    JobSpec spec{.action = action,
                 .layout = known_->manifest.layout,
                 .nodes = {},
                 .names = part_.holders,
                 .blocks = part_.id,
                 .attachment = std::move(attached)};
    for (const std::string& name : part_.holders) spec.nodes.push_back(session_.find(name));
    return spec;
  }

  // Always throws.
  Task<Nothing> explain_failure(const std::string& losses) {
    const std::optional<Sighting> current = co_await look_up(session_, entry_.name);
    if (current && current->entry.version > entry_.version) {
      throw NotFound(fmt::format("{} has been {} since it was opened; open it again", quote(entry_.name),
                                 current->entry.removed ? "removed" : "replaced"));
    }
    throw ClusterError(
        fmt::format("{} can do without {}, but these cannot serve it; bring them back, or put it again:{}",
                    quote(entry_.name), format_count(part_.code.r, "agent"), losses));
  }

  Session& session_;
  const Entry& entry_;
  const Part& part_;
  std::optional<KnownPart>& slot_;
  KnownPart* known_ = nullptr;
  bool is_transposed_;
};

}  // namespace

Task<std::shared_ptr<Stored>> open(Session& session, std::string name) {
  const std::optional<Sighting> found = co_await look_up(session, name);
  if (!found || found->entry.removed) throw_not_found(name);
  auto stored = std::make_shared<Stored>();
  stored->entry = found->entry;
  stored->info = found->info;
  co_return stored;
}

Task<Product> multiply(Session& session, Stored& stored, MatrixView x, bool transposed) {
  const Entry& entry = stored.entry;
  if (transposed && !entry.has_transpose) {
    throw InputError(fmt::format(
        "{} was stored without its transpose; put it again with --transpose, or transpose=True", quote(entry.name)));
  }
  const std::size_t rows = transposed ? entry.columns : entry.rows;
  require_multipliable(rows, transposed ? entry.rows : entry.columns, x);
  if (entry.parts.empty() || x.columns == 0) co_return empty_product(session, entry.precision, rows, x.columns);

  PartInUse part(session, stored, transposed ? 1 : 0);
  co_await part.load();
  const ScaledColumns scaled = scale_columns(x, entry.precision);
  Product product = co_await part.run(scaled.matrix);
  unscale(product.matrix, part.survey().exponents, scaled.exponents);

  add_terms_of_a(product.matrix, part.survey().patches, x);
  const std::vector<std::size_t> columns = columns_meeting_infinity(scaled.patches);
  Matrix signs;
  if (!columns.empty()) signs = co_await part.signs_of_columns(columns);
  add_terms_of_x(product.matrix, scaled.patches, {.matrix = signs.view()});
  co_return product;
}

Task<Product> get(Session& session, Stored& stored) {
  const Entry& entry = stored.entry;
  if (entry.parts.empty()) co_return empty_product(session, entry.precision, entry.rows, entry.columns);
  PartInUse part(session, stored, 0);
  co_await part.load();
  const Matrix no_operand;
  Product product = co_await part.run(no_operand);
  unscale(product.matrix, part.survey().exponents, std::vector<Exponent>(entry.columns));
  with_element_type(entry.precision, [&]<typename T> {
    for (const Patch& patch : part.survey().patches) {
      product.matrix.elements<T>()[(patch.row * entry.columns) + patch.column] = static_cast<T>(patch.value);
    }
  });
  if (product.report.rows_rebuilt > 0) {
    product.report.warnings.push_back(
        fmt::format("{} had to be rebuilt from parity, and so match what was stored to rounding, not bit for bit",
                    format_count(product.report.rows_rebuilt, "row")));
  }
  co_return product;
}

}  // namespace prorata
