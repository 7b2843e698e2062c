#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "compute/placement/layout.hpp"

namespace prorata {

// How one holder is getting on, as the sink sees it. Times are seconds since the job began.
struct Pace {
  double since = 0;      // when it began its current work, or is due to be free
  double per_block = 0;  // 0 while unknown
  double overdue = 0;    // seconds of lateness beyond the usual jitter
  bool lost = false;     // disconnected, or silent for seconds
};

// Which blocks the sink wants. The numbers go on the wire.
enum class Wanted : std::uint8_t {
  soonest = 0,    // any k blocks of each stripe
  originals = 1,  // the data blocks themselves, unless their holder is lost
  all = 2,        // every block, to find out who is wrong
};

// What the sink publishes about a job.
struct Progress {
  ByBlock<bool> arrived;
  ByHolder<Pace> paces;  // left out of a receipt whose addressee is to follow its punctual_order()
  double elapsed = 0;
  Wanted wanted = Wanted::soonest;
  std::set<BlockId> damaged{};  // blocks that their holders cannot deliver, since they fail their hashes

  // When a holder should have delivered its next `blocks` blocks. A holder that is overdue is expected later still.
  [[nodiscard]] double expected_at(HolderId holder, std::size_t blocks) const;
};

// Seconds from a receipt to the first result that it asks for, at the least. A holder that is less late is punctual.
inline constexpr double handover_seconds = 1e-3;

// Parity that would only just beat the data is mostly computed in vain, so it must lead by 2%.
constexpr bool is_clearly_sooner(double time, double than) { return time * 1.02 < than; }

// For each holder, the blocks that it should still deliver, in order: its data blocks in incomplete stripes, then the
// parity with which it can relieve a holder that would finish later. A straggler thus works from the head of its queue,
// and skips the tail, which others are expected to cover.
// Each agent derives its own order from the receipt; the sink derives them all to tell whether a receipt would be news.
ByHolder<std::vector<BlockId>> work_orders(const Layout& layout, const Progress& progress);

// A holder's order while nobody needs help: its data blocks in incomplete stripes. It takes no planning.
std::vector<BlockId> punctual_order(const Layout& layout, const Progress& progress, HolderId holder);

// Whether work_orders() could gain more on the punctual orders than a further message takes.
bool is_worth_planning(const Layout& layout, const Progress& progress);

// The blocks from which work_orders() expects the incomplete stripes to be decoded.
ByBlock<bool> planned_blocks(const Layout& layout, const Progress& progress);

// Whether every stripe can still get k sound blocks from holders that are not lost.
bool can_complete(const Layout& layout, const Progress& progress);

}  // namespace prorata
