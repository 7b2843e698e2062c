#include "sink/multiply/stored_part.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/manifest_download.hpp"
#include "sink/multiply/relay_plan.hpp"
#include "sink/multiply/report_sum.hpp"
#include "sink/runtime/links.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/runtime/timing.hpp"

namespace prorata {
namespace {

constexpr std::size_t picked_columns_max = 16;
constexpr double rebuilt_noise_max = 128;  // in eps, of a scaled row

}  // namespace

StoredPart::StoredPart(Session& session, Stored& stored, bool transposed)
    : session_(session), stored_(stored), index_(transposed ? 1 : 0) {
  if (!transposed || stored.entry.has_transpose) return;
  throw InputError(
      fmt::format("{} was stored without its transpose, as every product is; put it, or what get returns, with "
                  "--transpose or transpose=True",
                  quote(stored.entry.name)));
}

Task<void> StoredPart::load() {
  std::optional<PartCache>& slot = stored_.parts.at(index_);
  while (!slot) {
    std::string losses;
    std::optional<Manifest> manifest = co_await download_manifest(session_, stored_.entry, index_, losses);
    if (manifest) {
      slot.emplace(std::move(*manifest));
    } else if (const bool has_moved = co_await find_newer_layout(); !has_moved) {
      fail(losses);
    }
  }
  known_ = &*slot;
}

Task<Product> StoredPart::multiply(const Matrix& x, Arithmetic arithmetic) {
  if (x.columns > stored_.columns_max) co_await reconsider_width();
  std::optional<Product> whole;
  if (x.columns <= stored_.columns_max) whole = co_await multiply_at_once(x, arithmetic);
  if (whole) co_return std::move(*whole);

  const Matrix result = allocate_matrix(x.precision, known_->manifest.layout.rows, x.columns);
  ReportSum reports;
  for (std::size_t done = 0; done < x.columns;) {
    const std::size_t count = std::min(stored_.columns_max, x.columns - done);
    const Matrix panel = copy_of(columns_of(x.view(), done, count));
    const std::optional<Product> part = co_await multiply_at_once(panel, arithmetic);
    if (!part) continue;
    place(result, 0, done, part->matrix.view());
    reports.add(part->report, real(count) / real(x.columns));
    done += count;
  }
  co_return Product{.matrix = result, .report = reports.total()};
}

Task<Product> StoredPart::fetch() {
  for (;;) {
    JobPlan plan{holders(), [id = part().id](HolderId /*holder*/) { return FetchSpec{id}; },
                 session_.settings().piece_bytes};
    const Precision precision =
        metadata().packing.storage == Storage::float64 ? Precision::float64 : metadata().precision;
    // The noise counts in eps of the stored blocks' precision, which is this one.
    Expectation expectation = Expectation::of_fetch(metadata().checksums, precision, metadata().noise);
    if (metadata().checksums.empty()) {
      expectation.depth = metadata().columns;
      expectation.sketch = metadata().sketch;
      expectation.sketch_seed = metadata().checksum_seed.value;
    }
    PaceHistory history;
    Attempt attempt = co_await collect(std::move(plan), Wanted::originals, expectation, history);
    if (attempt.outcome == Outcome::checked) co_return std::move(attempt.product);
    co_await follow_or_fail(attempt);
  }
}

// Recomputes columns_max from the holders' free memory, since the shortage that lowered it may have passed.
Task<void> StoredPart::reconsider_width() {
  Poll<Probe, Status> poll(session_, {});
  co_await poll.hear_all(timing::hint_patience);
  const std::size_t column_bytes =
      (metadata().columns + known_->manifest.layout.block_rows) * size_of(metadata().precision);
  stored_.columns_max = SIZE_MAX;
  for (const std::string& holder : part().holders) {
    const std::optional<NodeId> node = session_.find(holder);
    const std::optional<Status> status = node ? poll.answers()[*node] : std::nullopt;
    if (!status) continue;
    const std::size_t fitting = (status->room + working_reserve(status->memory_budget)) / column_bytes;
    stored_.columns_max = std::clamp<std::size_t>(fitting, 1, stored_.columns_max);
  }
}

Task<void> StoredPart::load_checksums() {
  if (metadata().checksums.empty()) co_await fetch();
}

Task<std::optional<Product>> StoredPart::multiply_at_once(const Matrix& x, Arithmetic arithmetic) {
  co_await measure_links(session_, bytes_of(x).size());
  for (;;) {
    co_await load_checksums();
    // Paces carry over only between products that take equally long.
    const bool is_usual = arithmetic == Arithmetic::native;
    PaceHistory history = is_usual && known_->history_columns == x.columns ? known_->history : PaceHistory();
    JobPlan plan = plan_multiply(session_, holders(), part().shares, part().id, bytes_of(x), arithmetic);
    const Expectation expectation = Expectation::of_product(metadata().checksums, x, arithmetic, metadata().noise);
    Attempt attempt = co_await collect(std::move(plan), Wanted::soonest, expectation, history);
    if (x.columns > 1 && attempt.lacked_memory) stored_.columns_max = divide_up(x.columns, 2);
    if (attempt.outcome == Outcome::checked) {
      if (is_usual) std::tie(known_->history, known_->history_columns) = std::pair(std::move(history), x.columns);
      co_return std::move(attempt.product);
    }
    if (x.columns > stored_.columns_max) co_return std::nullopt;
    if (attempt.outcome == Outcome::doubtful) {
      arithmetic = Arithmetic::extended;
    } else {
      co_await follow_or_fail(attempt);
    }
  }
}

Task<void> StoredPart::follow_or_fail(const Attempt& failed) {
  const bool has_moved = co_await follow();
  if (has_moved) co_return;
  if (failed.outcome == Outcome::wrong_and_lost) throw ClusterError(wrong_numbers_advice + failed.losses);
  fail(failed.losses);
}

Task<Matrix> StoredPart::signs_of_columns(const std::vector<std::size_t>& columns) {
  // A few columns are selected by multiplying with unit vectors; for many, fetching the whole matrix is cheaper.
  const bool are_few = columns.size() <= picked_columns_max;
  Matrix picker;
  if (are_few) {
    picker = zero_matrix(metadata().precision, metadata().columns, columns.size());
    with_element_type(picker.precision, [&]<typename T> {
      for (std::size_t i = 0; i < columns.size(); ++i) picker.elements<T>()[(columns[i] * columns.size()) + i] = 1;
    });
  }
  Product picked;
  if (are_few) picked = co_await multiply(picker);
  if (!are_few) picked = co_await fetch();
  const double noise =
      ((picked.report.rows_rebuilt > 0 ? rebuilt_noise_max : 0) + metadata().noise) * epsilon_of(metadata().precision);
  const Matrix signs = allocate_matrix(Precision::float64, columns.size(), picked.matrix.rows);
  const std::span values(signs.elements<double>(), signs.rows * signs.columns);
  gather(
      {.matrix = picked.matrix.view().transposed(), .chosen = std::span(columns).first(are_few ? 0 : columns.size())},
      {.rows = {0, signs.rows}, .columns = signs.columns}, values.data());
  std::ranges::replace_if(values, [&](double value) { return std::abs(value) <= noise; }, 0.0);
  for (const SpecialEntry& special : metadata().special_entries) {
    const auto found = std::ranges::lower_bound(columns, special.column);
    if (found == columns.end() || *found != special.column) continue;
    values[(static_cast<std::size_t>(found - columns.begin()) * signs.columns) + special.row] = special.value;
  }
  co_return signs;
}

Task<bool> StoredPart::follow() {
  const bool has_moved = co_await find_newer_layout();
  co_await load();
  co_return has_moved;
}

std::string StoredPart::title() const { return (index_ == 1 ? "the transpose of " : "") + quote(stored_.entry.name); }

void StoredPart::note_shares(Report& report) const {
  for (HolderId holder = 0; holder < part().holders.size(); ++holder) {
    if (const auto node = session_.find(part().holders[holder])) report.agents[*node].share = part().shares[holder];
  }
}

void StoredPart::fail(const std::string& losses) const {
  throw ClusterError(fmt::format("{} can do without {}, but these cannot serve it; bring them back, or put it again:{}",
                                 quote(stored_.entry.name), format_count(part().code.r, "agent"), losses));
}

Task<bool> StoredPart::find_newer_layout() {
  Entry& entry = stored_.entry;
  std::optional<LookupResult> current = co_await look_up(session_, entry.name);
  // The nodes that know of a change may not be among the first to answer.
  if (current && current->info.can_lose >= 0 && current->entry.rank() <= entry.rank())
    current = co_await look_up(session_, entry.name, Lookup::thorough);
  if (!current || current->entry.rank() <= entry.rank()) co_return false;
  const Entry& newer = current->entry;
  const auto content = [](const Entry& of) {
    return std::tie(of.version, of.precision, of.rows, of.columns, of.has_transpose, of.removed);
  };
  if (content(newer) != content(entry)) {
    throw NotFound(fmt::format("{} has been {} since it was opened; open it again", quote(entry.name),
                               newer.removed ? "removed" : "replaced"));
  }
  entry = newer;
  stored_.parts = {};
  co_return true;
}

// Runs one job, and updates `history` if it succeeds.
Task<StoredPart::Attempt> StoredPart::collect(JobPlan plan, Wanted wanted, const Expectation& expectation,
                                              PaceHistory& history) {
  OpenJob job(session_, std::move(plan), wanted);
  Decoder decoder(known_->manifest.layout, known_->weights, expectation);
  MatrixMetadata& known = known_->manifest.metadata;
  const auto fetched =
      wanted == Wanted::originals ? std::optional(formats_of(known_->manifest.layout, known)) : std::nullopt;
  Collector collector(session_, job, decoder, history, fetched);
  const Outcome outcome = co_await collector.run(timing::holder_return_wait);
  if (outcome == Outcome::wrong) throw ClusterError(wrong_numbers_advice + job.describe_lost());
  Attempt attempt{.outcome = outcome, .lacked_memory = !job.refusers(Refusal::Reason::no_memory).empty()};
  if (outcome != Outcome::checked) {
    attempt.losses = job.describe_lost();
    co_return attempt;
  }
  history = collector.history();
  if (known.checksums.empty()) {
    known.checksums = decoder.checksums();
    if (decoder.rows_rebuilt() > 0 && !is_integer(known.packing.storage))
      known.noise = std::hypot(known.noise, rebuilt_noise_max);
  }
  attempt.product = {.matrix = decoder.product(), .report = empty_report(session_)};
  collector.add_to(attempt.product.report);
  note_shares(attempt.product.report);
  co_return attempt;
}

}  // namespace prorata
