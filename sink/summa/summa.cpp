#include "sink/summa/summa.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/manifest_download.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/multiply/forward.hpp"
#include "sink/read/rows.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/poll.hpp"
#include "sink/runtime/report.hpp"
#include "sink/runtime/timing.hpp"
#include "sink/store/put.hpp"
#include "sink/summa/summa_collector.hpp"
#include "sink/summa/through_sink.hpp"

namespace prorata {
namespace {

using StatusPoll = Poll<Probe, Status>;

constexpr std::size_t panel_rows_wanted = 256;  // at which BLAS is at full speed
constexpr std::size_t panel_bytes_max = 32 * mebibyte;

// The part that is all of the operand, if there is one.
std::optional<std::size_t> whole_part(const StoredOperand& operand) {
  const Entry& first = operand.stored.front();
  const std::size_t part = operand.is_transposed == first.orientation.is_by_columns ? 0 : 1;
  const bool is_whole =
      first.range() == RowRange{0, operand.stored.rows} && !first.orientation.is_complex && !first.is_sparse();
  return is_whole && part < first.parts.size() ? std::optional(part) : std::nullopt;
}

void require_finite(const StoredPart& operand) {
  const auto is_finite = [](const SpecialEntry& special) { return std::isfinite(special.value); };
  if (std::ranges::all_of(operand.metadata().special_entries, is_finite)) return;
  throw InputError(
      fmt::format("{} has entries that are not finite, which a product of two stored matrices cannot carry; replace "
                  "them, or get one operand and multiply by that",
                  operand.title()));
}

class Summa {
 public:
  Summa(Session& session, const StoredOperand& a, const StoredOperand& b, std::string name)
      : session_(session),
        a_(session, a.stored, 0, whole_part(a).value_or(0)),
        b_(session, b.stored, 0, whole_part(b).value_or(0)),
        entry_{.name = std::move(name),
               .version = {},
               .precision = a.shape().precision,
               .rows = a.shape().rows,
               .columns = b.shape().columns,
               .parts = {},
               .tolerate = session.settings().tolerate,
               .link_discounts = a_.entry().link_discounts} {}

  Task<NewMatrix> run() {
    co_await a_.load();
    co_await b_.load();
    require_finite(a_);
    require_finite(b_);
    for (std::size_t mishaps = 0;;) {
      std::string losses;
      const bool is_stored = co_await try_once(losses);
      if (is_stored) co_return made_;
      // Try again if an operand has a new layout, or if results were computed and then lost.
      const bool has_a_moved = co_await a_.follow();
      const bool has_b_moved = co_await b_.follow();
      if (has_a_moved || has_b_moved || (was_computed_ && ++mishaps < CommitCoordinator::attempts_max)) continue;
      if (was_wrong_) throw ClusterError(wrong_numbers_advice + losses);
      const std::string product = fmt::format("{} times {}", a_.title(), b_.title());
      if (lacked_memory_ && !std::exchange(has_made_room_, true)) {
        const bool has_room = co_await make_room_for_product();
        if (has_room) continue;
      }
      if (lacked_memory_) {
        throw ClusterError(
            fmt::format("{} does not fit the agents' memory, and nothing was stored. Each holder of the first needs "
                        "room for the same rows of the product; raise their 'memory', or remove stored matrices:{}",
                        product, losses));
      }
      throw ClusterError(
          fmt::format("{} lost more agents than its parity makes up for, and nothing was stored:{}", product, losses));
    }
  }

 private:
  Task<bool> try_once(std::string& losses) {
    co_await load_checksums(a_);
    SummaCheck check(a_.metadata(), b_.metadata(), session_.new_seed());
    const Matrix probes = check.probes();
    const Product probed_b = co_await multiply_scaled(b_, probes, Arithmetic::extended);
    const Matrix through_b = check.take_probed_b(probed_b.matrix);
    const Product probed_a = co_await multiply_scaled(a_, through_b, Arithmetic::extended);
    check.take_probed_a(probed_a.matrix);

    StatusPoll poll(session_, {});
    co_await poll.hear_all(timing::hint_patience);
    const Bytes inputs = check.inputs();
    SummaSpec spec{a_.part().id, inputs.size(), whole_source(b_.part(), b_.known().manifest), a_.part().holders};
    spec.panel_blocks = panel_blocks(spec, poll);
    JobPlan plan{
        a_.holders(), [spec](HolderId /*holder*/) { return spec; }, session_.settings().peer_piece_bytes(), {inputs}};
    SummaCollector ring(session_, std::move(plan), check);
    bool is_done = co_await ring.run();
    was_computed_ = is_done || ring.has_lost_results();
    lacked_memory_ = !ring.job().refusers(Refusal::Reason::no_memory).empty();
    losses = ring.job().describe_lost();
    was_wrong_ = !is_done && ring.has_seen_wrong_numbers();
    if (is_done) is_done = co_await store(ring, check, losses);
    if (!is_done) co_return false;

    ring.add_to(made_.report);
    warn_of_faint_rows(check);
    warn_of_huge_rows(check);
    for (const Product* probed : {&probed_a, &probed_b}) {
      for (const std::string& name : probed->report.faulty) note_faulty(made_.report, name);
    }
    a_.note_shares(made_.report);
    co_return true;
  }

  // No warning for a C with few columns, whose rows are often small by chance.
  void warn_of_faint_rows(const SummaCheck& check) {
    const std::size_t rows = check.columns() < probe_count ? 0 : check.faint_rows();
    if (rows == 0) return;
    add_caveat(
        made_.report,
        fmt::format("the product has {} so small beside its operands that rounding may take half their digits or more, "
                    "now or in later products; if they matter, pass the right operand as a file or an array",
                    format_count(rows, "row")));
  }

  void warn_of_huge_rows(const SummaCheck& check) {
    if (check.huge_rows() == 0) return;
    add_caveat(made_.report, fmt::format("the product overflows {}, or nearly so, in {}; entries beyond its range are "
                                         "inf when they are fetched, so {}",
                                         name_of(check.precision()), format_count(check.huge_rows(), "row"),
                                         overflow_advice(check.precision())));
  }

  // C takes A's layout. So if A's holders lack the memory for it, rows of A move to the agents that have it.
  Task<bool> make_room_for_product() {
    const Layout& layout = a_.known().manifest.layout;
    const Precision precision = a_.metadata().precision;
    const SourcePart right = whole_source(b_.part(), b_.known().manifest);
    const std::size_t depth = right.surviving.layout.rows;
    const std::size_t panel_bytes = right.surviving.layout.block_rows * right.depth * size_of(precision);
    // C's manifest differs from A's in its checksums, and the evidence has those once more.
    const std::size_t of_checksums = a_.part().manifest_bytes + (2 * right.depth * sizeof(Checksums));
    const Headroom headroom{.part = a_.index(),
                            .per_block = layout.block_rows * summa_row_bytes(depth, right.depth, precision),
                            .fixed = SummaInputs::bytes_for(depth, right.depth, precision) + of_checksums +
                                     (SummaSpec::panels_held * panel_bytes) + right.working_bytes()};
    try {
      co_await make_room(session_, a_.entry().name, a_.entry().tolerate, headroom);
    } catch (const ClusterError&) {
      co_return false;  // run() reports which holders lack how much memory
    }
    const bool has_moved = co_await a_.follow();
    co_await b_.follow();  // B may be the same matrix as A
    co_return has_moved;
  }

  // The blocks of B in a panel: enough for BLAS to reach full speed, if every holder has the memory.
  [[nodiscard]] std::size_t panel_blocks(const SummaSpec& spec, const StatusPoll& poll) const {
    const SourcePart& right = spec.source;
    const Holders holders = a_.holders();
    const std::size_t row_bytes = right.depth * size_of(a_.metadata().precision);
    std::size_t bytes = panel_bytes_max;
    for (HolderId holder = 0; holder < holders.nodes.size(); ++holder) {
      const std::optional<NodeId>& node = holders.nodes[holder];
      const std::optional<Status> status = node ? poll.answers()[*node] : std::nullopt;
      if (!status) continue;
      const std::size_t result = holders.layout.blocks_of(holder).size() * holders.layout.block_rows *
                                 summa_row_bytes(right.surviving.layout.rows, right.depth, a_.metadata().precision);
      const std::size_t spare = minus_or_zero(status->room, result + spec.inputs_bytes + right.working_bytes());
      bytes = std::min(bytes, spare / (SummaSpec::panels_held + 1));
    }
    const Layout& layout = right.surviving.layout;
    // With fewer panels than holders, some would be the head of none.
    const std::size_t most =
        std::min(divide_up(panel_rows_wanted, layout.block_rows), divide_up(layout.data_count(), layout.holders));
    return std::clamp<std::size_t>(bytes / (layout.block_rows * row_bytes), 1, most);
  }

  // Commits C. Holders that passed the check keep their blocks, and the blocks of all others are rebuilt.
  Task<bool> store(SummaCollector& ring, const SummaCheck& check, std::string& losses) {
    const std::optional<MatrixMetadata> metadata = check.metadata();
    if (!metadata) throw InputError("the product is far too large for floating point; scale one operand down");
    const Spawned keeping(session_, ring.keep_open());
    for (std::size_t attempt = 0; attempt < CommitCoordinator::attempts_max; ++attempt) {
      ring.close_unfinished();
      StatusPoll poll(session_, {});
      Assignment holders = co_await holders_of_result(ring, poll);
      const SourcePart source = ring.result();
      if (source.surviving.can_lose() < 0) break;
      Manifest manifest{.layout = source.surviving.layout, .metadata = *metadata};
      const bool stays_in_place =
          ring.holders_passed() == source.holders.size() && holders.not_storing.empty() &&
          ring.job().progress.damaged.empty() &&
          std::ranges::min(holders.offers, {}, &Offer::room).room >= encode_manifest(manifest).size();
      if (!stays_in_place) {
        add_other_agents(holders, ring, poll);
        manifest = plan_move(session_, source, *metadata, holders, entry_.tolerate, 1).manifest;
      }
      CommitCoordinator coordinator(session_);
      coordinator.add(manifest, holders, source);
      const bool is_filled = co_await coordinator.fill("storing");
      entry_.version = session_.new_stamp();
      entry_.was_rebuilt = source.surviving.data_lost() > 0;
      std::optional<int> can_lose;
      if (is_filled) can_lose = co_await coordinator.commit(entry_);
      if (can_lose) {
        made_.stored = handle_on(committed(entry_, *can_lose, coordinator, {}));
        made_.report.warnings = holders.warnings;
        co_return true;
      }
      losses = coordinator.losses();
      if (!coordinator.refusers(Refusal::Reason::no_disk).empty() ||
          !coordinator.refusers(Refusal::Reason::no_memory).empty())
        throw ClusterError(
            fmt::format("{} could not be stored, and what was stored stays:{}", quote(entry_.name), losses));
    }
    co_return false;
  }

  // The holders of C: all of A's that answer and were not wrong, with A's shares and their current room.
  Task<Assignment> holders_of_result(SummaCollector& ring, StatusPoll& poll) {
    const ByHolder<std::optional<NodeId>>& nodes = ring.job().holders().nodes;
    co_await poll.hear_all(timing::holder_status_patience);
    Assignment holders;
    const std::size_t passed = ring.holders_passed();
    for (HolderId holder = 0; holder < nodes.size(); ++holder) {
      const std::optional<NodeId>& node = nodes[holder];
      if (!node || ring.was_wrong(holder)) continue;
      const bool is_needed = ring.has_passed(holder) || passed <= session_.settings().tolerate;
      const std::optional<Status>& status = poll.answers()[*node];
      while (is_needed && !status && !session_.is_lost(*node, poll.request())) co_await poll.next();
      if (!status || !ring.job().is_done(holder)) ring.discard(holder);
      if (!status) continue;
      if (status->storing != Storing::yes) holders.not_storing.insert(*node);
      holders.nodes.push_back(*node);
      holders.offers.push_back({.claim = a_.part().shares[holder], .room = status->room});
    }
    holders.normalise();
    co_return holders;
  }

  // Blocks that must move anyway can also go to agents that hold nothing of A.
  void add_other_agents(Assignment& holders, SummaCollector& ring, const StatusPoll& poll) const {
    const ByHolder<std::optional<NodeId>>& of_a = ring.job().holders().nodes;
    for (NodeId node = 0; node < session_.size(); ++node) {
      const std::optional<Status>& status = poll.answers()[node];
      if (!status) holders.silent.push_back(node);
      if (!status || std::ranges::count(of_a, node) > 0) continue;
      if (status->storing != Storing::yes) holders.not_storing.insert(node);
      holders.nodes.push_back(node);
      holders.offers.push_back({.claim = status->share, .room = status->room});
    }
    holders.normalise();
    holders.keep_storing_agents(session_);
    holders.warn_of_silent_nodes(session_);
  }

  Session& session_;
  StoredPart a_;
  StoredPart b_;
  Entry entry_;                // of the product
  bool was_computed_ = false;  // was_computed_, was_wrong_ and lacked_memory_ describe the latest attempt
  bool was_wrong_ = false;
  bool lacked_memory_ = false;
  bool has_made_room_ = false;
  NewMatrix made_{.stored = nullptr, .report = empty_report(session_)};
};

}  // namespace

Task<NewMatrix> multiply(Session& session, StoredOperand a, StoredOperand b, std::string name) {
  require_matrix_name(name);
  const MatrixView left = a.shape();
  const MatrixView right = b.shape();
  require_multipliable(left.rows, left.columns, right);
  NewMatrix made;
  if (left.rows == 0 || left.columns == 0 || right.columns == 0) {
    const std::complex<double> zero;  // in any type
    MatrixView zeros{&zero, left.precision, left.rows, right.columns, 0, 0};
    zeros.is_complex = left.is_complex || right.is_complex;
    made.stored = co_await put(session, name, zeros, {});
    made.report = empty_report(session);
  }
  try {
    if (!made.stored && whole_part(a) && whole_part(b)) {
      Summa summa(session, a, b, name);
      made = co_await summa.run();
    }
  } catch (const StartOver&) {
    made = {};  // an operand has been merged with later rows
  }
  if (!made.stored) made = co_await multiply_through_sink(session, a, b, name);
  co_return made;
}

}  // namespace prorata
