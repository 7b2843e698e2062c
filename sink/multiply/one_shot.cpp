#include "sink/multiply/one_shot.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "compute/kernels/complex.hpp"
#include "compute/placement/grid.hpp"
#include "sink/multiply/collector.hpp"
#include "sink/multiply/panel_job.hpp"
#include "sink/multiply/relay_plan.hpp"
#include "sink/runtime/links.hpp"
#include "sink/runtime/operands.hpp"
#include "sink/runtime/report.hpp"
#include "sink/runtime/spawned.hpp"

namespace prorata {
namespace {

// Up to this size A is scanned while the agents agree. A larger A may have to go in waves, each scanned anew.
constexpr std::size_t early_scan_bytes_max = 256 * mebibyte;

std::size_t evenly(std::size_t total, std::size_t most) {
  return divide_up(total, divide_up(total, std::max<std::size_t>(most, 1)));
}

// Cuts a product into tiles that fit the sink's memory and the agents', and each tile into panels for groups of agents.
class Tiling {
 public:
  // Receives a tile of a_ times x_, which is the transpose of the requested product if `is_swapped`.
  using Take = std::function<void(std::size_t first_row, std::size_t first_column, const Matrix& values)>;

  // Every agent gets all of its group's X but only a part of A, so the larger operand is the one to code, unless
  // A is sparse.
  Tiling(Session& session, const MatrixView& a, const MatrixView& x, std::size_t memory)
      : is_swapped(x.columns > a.rows && !a.sparse),
        session_(session),
        a_(is_swapped ? x.transposed() : a),
        x_(is_swapped ? a.transposed() : x),
        precision_(common_precision(a.precision, x.precision)),
        memory_(memory) {}

  Task<Report> run(Take take) {
    take_ = std::move(take);
    const std::size_t bytes = saturating_product({entry_count(a_) + entry_count(x_), size_of(precision_)});
    co_await measure_links(session_, bytes);
    // A third of the memory is for X, as it is read and as it is sent.
    width_ = evenly(x_.columns, memory_ / 3 / (2 * sizeof(double) * x_.rows));
    for (std::size_t column = 0; column < x_.columns; column += width_) {
      for (std::size_t row = 0, rows = 0; row < a_.rows; row += rows) rows = co_await multiply_tile(row, column);
    }
    Report report = reports_.total();
    for (HolderId holder = 0; holder < first_.nodes.size(); ++holder)
      report.agents[first_.nodes[holder]].share = first_.offers[holder].claim;
    co_return report;
  }

  bool is_swapped;

 private:
  struct Running {
    Running(Session& session, const MatrixView& a, const MatrixView& x, std::size_t column, PanelJob::Start start)
        : first_column(column), job(session, a, x), task(session, job.run(std::move(start))) {}

    std::size_t first_column;
    PanelJob job;
    Spawned<Product> task;
  };

  [[nodiscard]] std::size_t column_bytes() const { return x_.rows * size_of(precision_); }

  [[nodiscard]] MatrixView panel_at(std::size_t column) const {
    return columns_of(x_, column, std::min(width_, x_.columns - column));
  }

  // The rows of a tile. Half of the memory is for rows of A, raw and coded, their results, parity and copies of both.
  [[nodiscard]] std::size_t height() const {
    return evenly(a_.rows,
                  memory_ / 2 / ((2 * sizeof(double) * entries_per_row(a_)) + (4 * size_of(precision_) * width_) + 64));
  }

  // Returns the number of rows in the tile.
  Task<std::size_t> multiply_tile(std::size_t row, std::size_t column) {
    const MatrixView a = part_of(a_, {.rows = {row, std::min(height(), a_.rows - row)}, .columns = a_.columns});
    const Proposal proposal = one_shot_proposal(session_, a, a.rows, panel_at(column));
    Spawned agreeing(session_, agree_on_shares(session_, proposal));
    std::optional<Encoder> encoder;
    const RowSelection rows{.matrix = a};
    if (!a.sparse && a.rows * column_bytes() <= early_scan_bytes_max) {
      co_await session_.yield();
      const TimeLedger::Scope stage(session_.times, TimedStage::preparing);
      Encoder scanned = co_await scan(session_, rows, precision_, one_shot_storage(a, precision_));
      encoder.emplace(std::move(scanned));
    }
    const Assignment assignment = co_await agreeing.join();
    if (first_.nodes.empty()) {
      first_ = assignment;
      width_ = evenly(x_.columns, std::min(width_, common_room(session_, assignment) / 2 / column_bytes()));
    }
    const MatrixView x = panel_at(column);
    const std::vector<Group> groups = groups_for(assignment, a, x);
    if (groups.size() > 1 && !encoder) {
      Encoder scanned = co_await scan(session_, rows, precision_, one_shot_storage(a, precision_));
      encoder.emplace(std::move(scanned));
    }

    bool are_some_idle = false;
    std::list<Running> running;
    for (std::size_t done = 0; const Group& group : groups) {
      running.emplace_back(
          session_, a, columns_of(x, done, group.columns), column + done,
          PanelJob::Start{assignment.among(group.members), encoder ? &*encoder : nullptr, &are_some_idle});
      done += group.columns;
      co_await session_.yield();  // so that this group can start while the next one's X is scaled
    }
    while (!running.empty()) {
      const auto done = std::ranges::find_if(running, [](const Running& panel) { return panel.task.is_done(); });
      if (done == running.end()) {
        co_await session_.wait_until(never);
        continue;
      }
      deliver(row, done->first_column, done->task.result());
      running.erase(done);
      are_some_idle = true;
    }
    co_return a.rows;
  }

  [[nodiscard]] std::vector<Group> groups_for(const Assignment& assignment, const MatrixView& a,
                                              const MatrixView& x) const {
    const SinkSettings& settings = session_.settings();
    const std::size_t x_bytes = x.columns * column_bytes();
    const std::vector<double> claims = assignment.claims();
    const ByHolder<std::optional<NodeId>> nodes(assignment.nodes.begin(), assignment.nodes.end());
    // Each group is sent all of A, so if the sink's link is the bottleneck, one group with a relay is faster.
    const bool may_split =
        !a.sparse && x_bytes >= 4 * settings.piece_bytes && !plan_relay(session_, nodes, claims, x_bytes);
    GridRequest request{.a_bytes = real(a.rows * column_bytes()),
                        .x_bytes = real(x_bytes),
                        .columns = x.columns,
                        .members_min = may_split ? settings.tolerate + 1 : claims.size()};
    std::vector<Group> groups = group_by_claims(request, claims);
    const auto fits = [&](const Group& group) {
      const LayoutRequest rows = one_shot_request(a, a.rows, columns_of(x, 0, group.columns));
      return rows_for_a_wave(session_, assignment.among(group.members), rows, group.columns * column_bytes()) == a.rows;
    };
    if (groups.size() == 1 || std::ranges::all_of(groups, fits)) return groups;
    request.members_min = claims.size();
    return group_by_claims(request, claims);
  }

  void deliver(std::size_t row, std::size_t column, const Product& product) {
    // If the operands were swapped, rows here are columns of the result.
    reports_.add(product.report, real(product.matrix.columns) / real(is_swapped ? a_.rows : x_.columns));
    take_(row, column, product.matrix);
  }

  Session& session_;
  MatrixView a_;
  MatrixView x_;
  Precision precision_;
  std::size_t memory_;
  std::size_t width_ = 0;  // of a tile
  Take take_;
  Assignment first_;
  ReportSum reports_;
};

bool is_empty(const MatrixView& a, const MatrixView& x) {
  require_within_limits(a);
  require_multipliable(a.rows, a.columns, x);
  return a.rows == 0 || a.columns == 0 || x.columns == 0;
}

// Only the left operand of a job can be sparse. So a dense A times a sparse X is computed as its transpose.
struct Operands {
  Operands(const MatrixView& a, const MatrixView& x)
      : is_transposed(x.sparse && !a.sparse),
        left(by_rows(is_transposed ? x.transposed() : a)),
        right(as_dense(is_transposed ? a.transposed() : x)) {}

  bool is_transposed;
  HeldView left;
  HeldView right;
};

Tile tile_of(bool is_swapped, std::size_t row, std::size_t column, const Matrix& values) {
  return is_swapped ? Tile{column, row, values.view().transposed()} : Tile{row, column, values.view()};
}

Task<Product> multiply_real(Session& session, MatrixView a, MatrixView x) {
  Product product{.matrix = allocate_matrix(common_precision(a.precision, x.precision), a.rows, x.columns),
                  .report = {}};
  Tiling tiling(session, a, x, SIZE_MAX);
  const Tiling::Take take = [&](std::size_t row, std::size_t column, const Matrix& values) {
    const Tile tile = tile_of(tiling.is_swapped, row, column, values);
    if (!tiling.is_swapped && values.rows == a.rows && values.columns == x.columns) {
      product.matrix = values;
    } else {
      place(product.matrix, tile.first_row, tile.first_column, tile.values);
    }
  };
  product.report = co_await tiling.run(take);
  co_return product;
}

Task<Product> multiply_complex(Session& session, MatrixView a, MatrixView x) {
  const HeldView sparse_left = a.is_complex && a.sparse ? interleaved_sparse(a) : HeldView{a};
  const Interleaved left = a.is_complex && !a.sparse ? interleaved(a) : Interleaved{.view = sparse_left.view};
  const Matrix factor = a.is_complex ? factor_for_interleaved(x) : Matrix();
  const Interleaved right = a.is_complex ? Interleaved{.view = factor.view()} : interleaved(x);
  Product product = co_await multiply_real(session, left.view, right.view);
  product.matrix = as_complex(product.matrix);
  co_return product;
}

// Complex operands are copied, so they are cut into tiles before that. A quarter of the memory is for each copy.
Task<Report> multiply_complex_in_waves(Session& session, MatrixView a, MatrixView x, std::size_t memory,
                                       const std::function<void(const Tile&)>& take) {
  constexpr std::size_t entry = sizeof(std::complex<double>);
  const std::size_t width = evenly(x.columns, memory / 4 / (4 * entry * x.rows));
  const std::size_t height = evenly(a.rows, memory / 4 / (entry * ((2 * entries_per_row(a)) + (4 * width))));
  ReportSum reports;
  for (const RowRange columns : split({0, x.columns}, width)) {
    for (const RowRange rows : split({0, a.rows}, height)) {
      const MatrixView left = part_of(a, {rows, 0, a.columns});
      const MatrixView right = columns_of(x, columns.first, columns.count);
      const Product product = co_await multiply_complex(session, left, right);
      reports.add(product.report, real(columns.count) / real(x.columns));
      take({rows.first, columns.first, product.matrix.view()});
    }
  }
  co_return reports.total();
}

}  // namespace

Task<Product> multiply(Session& session, MatrixView a, MatrixView x) {
  const bool is_complex = a.is_complex || x.is_complex;
  if (is_empty(a, x))
    co_return empty_product(session, common_precision(a.precision, x.precision), a.rows, x.columns, is_complex);
  const Operands of(a, x);
  const Task<Product> task = (is_complex ? multiply_complex : multiply_real)(session, of.left.view, of.right.view);
  Product product = co_await task;
  if (of.is_transposed) product.matrix = copy_of(product.matrix.view().transposed());
  co_return product;
}

Task<Report> multiply_in_waves(Session& session, MatrixView a, MatrixView x, std::size_t memory,
                               std::function<void(const Tile&)> take) {
  if (is_empty(a, x)) {
    const std::complex<double> zero;  // in any type
    MatrixView zeros{&zero, common_precision(a.precision, x.precision), a.rows, x.columns, 0, 0};
    zeros.is_complex = a.is_complex || x.is_complex;
    if (a.rows > 0 && x.columns > 0) take({.values = zeros});
    co_return empty_report(session);
  }
  const Operands of(a, x);
  if (of.is_transposed)
    take = [given = std::move(take)](const Tile& tile) {
      given({tile.first_column, tile.first_row, tile.values.transposed()});
    };
  if (a.is_complex || x.is_complex) {
    Report report = co_await multiply_complex_in_waves(session, of.left.view, of.right.view, memory, take);
    co_return report;
  }
  Tiling tiling(session, of.left.view, of.right.view, memory);
  const Tiling::Take take_tile = [&](std::size_t row, std::size_t column, const Matrix& values) {
    take(tile_of(tiling.is_swapped, row, column, values));
  };
  Report report = co_await tiling.run(take_tile);
  co_return report;
}

}  // namespace prorata
