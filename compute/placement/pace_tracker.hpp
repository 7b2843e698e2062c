#pragma once

#include <cstddef>

#include "compute/placement/work_order.hpp"

namespace prorata {

struct PaceRecord {
  double seconds = 0;  // the time that the holder took to deliver `blocks`
  double blocks = 0;
  double jitter = 0;  // the typical error, in seconds, of the forecast for its last delivery in a job
};
using PaceHistory = ByHolder<PaceRecord>;

// Estimates each holder's Pace from when its blocks arrive, and from earlier jobs of the same size.
// Times are seconds since the job began.
class PaceTracker {
 public:
  // `history` is empty, or came from history() on the same layout.
  PaceTracker(const Layout& layout, PaceHistory history);

  // Records that the holder has been told to deliver `blocks` more blocks.
  void expect(HolderId holder, std::size_t blocks, double now);
  void note_delivery(HolderId holder, std::size_t blocks, double now);

  // Records a sign of life from the holder, which counts as idle if nothing is expected of it.
  void note_idle(HolderId holder);

  void estimate(ByHolder<Pace>& paces, double now) const;
  [[nodiscard]] PaceHistory history(double now) const;

 private:
  struct Holder {
    double data_blocks = 0;
    PaceRecord record;
    double since = 0;

    std::size_t expected = 0;
    std::size_t last_expected = 0;  // survives the withdrawal of its work, or a frozen holder would seem idle
  };

  [[nodiscard]] double typical_job_seconds() const;

  ByHolder<Holder> holders_;
  PaceHistory history_;
  double usual_lateness_ = 0;
};

}  // namespace prorata
