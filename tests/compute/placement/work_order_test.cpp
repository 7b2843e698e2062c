#include "compute/placement/work_order.hpp"

#include <doctest/doctest.h>

namespace prorata {
namespace {

using Blocks = std::vector<BlockId>;

// Four stripes with data on holders 0 and 1, and parity on the rest.
struct Table {
  explicit Table(std::size_t r = 1)
      : layout{.rows = 8, .block_rows = 1, .code = {.k = 2, .r = r}, .holders = 2 + r, .holder_of = {}},
        progress{.arrived = std::vector<bool>(4 * (2 + r)), .paces = std::vector<Pace>(2 + r, {.per_block = 1})} {
    for (std::size_t block = 0; block < progress.arrived.size(); ++block)
      layout.holder_of.emplace_back(block % (2 + r));
    for (HolderId holder = 2; holder < layout.holders; ++holder)
      progress.paces[holder].since = 4;  // busy as long as the others
  }

  [[nodiscard]] Blocks order(HolderId holder) const { return work_orders(layout, progress)[holder]; }

  Layout layout;
  Progress progress;
};

}  // namespace

TEST_CASE("while all are punctual, each computes its data in order and nobody any parity") {
  const Table table;
  CHECK(table.order(0) == Blocks{0, 3, 6, 9});
  CHECK(table.order(2).empty());
}

TEST_CASE("a straggler's queue is eaten from the tail while it keeps the head") {
  Table table;
  table.progress.paces[1].per_block = 3;
  CHECK(table.order(2) == Blocks{11, 8});
  CHECK(table.order(1) == Blocks{1, 4});
  CHECK(table.order(0) == Blocks{0, 3, 6, 9});
}

TEST_CASE("a straggler keeps the blocks whose parity is on a busy holder, wherever they are in its queue") {
  Table table;
  table.layout.holders = 4;
  table.layout.holder_of[8] = table.layout.holder_of[11] = 3;
  table.progress.paces.push_back({.since = 100, .per_block = 1});
  table.progress.paces[1].per_block = 3;
  CHECK(table.order(1) == Blocks{7, 10});
  CHECK(table.order(2) == Blocks{5, 2});
}

TEST_CASE("blocks of complete stripes are skipped") {
  Table table;
  table.progress.arrived[9] = table.progress.arrived[11] = table.progress.arrived[1] = true;
  CHECK(table.order(1) == Blocks{4, 7});
}

TEST_CASE("a lost holder's blocks are covered once, by parity holders in turn") {
  Table table(2);
  table.progress.paces[1].lost = true;
  CHECK(table.order(2) == Blocks{14, 6});
  CHECK(table.order(3) == Blocks{11, 3});
  CHECK(table.order(1).size() == 4);
  table.progress.paces[0].lost = true;
  CHECK(can_complete(table.layout, table.progress));
  table.progress.paces[2].lost = true;
  CHECK_FALSE(can_complete(table.layout, table.progress));
}

TEST_CASE("a fetch waits for a slow holder, and an audit wants everything") {
  Table table;
  table.progress.paces[1].per_block = 100;
  table.progress.wanted = Wanted::originals;
  CHECK(table.order(2).empty());
  table.progress.wanted = Wanted::all;
  table.progress.arrived[0] = table.progress.arrived[1] = true;
  CHECK(table.order(2) == Blocks{2, 5, 8, 11});
}

}  // namespace prorata
