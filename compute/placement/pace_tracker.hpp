#pragma once

#include <cstddef>
#include <vector>

#include "compute/placement/work_order.hpp"

namespace prorata {

// How one holder has done.
struct PaceRecord {
  double seconds = 0;  // spent on
  double blocks = 0;
  double jitter = 0;  // by how many seconds its last delivery of a job typically misses its forecast
};
using PaceHistory = ByHolder<PaceRecord>;

// Estimates each holder's Pace from when its blocks arrive, and from earlier jobs of the same size.
// Times are seconds since the job began.
class PaceTracker {
 public:
  // `history` is empty, or came from history() on the same layout.
  PaceTracker(const Layout& layout, PaceHistory history);

  // The holder now knows of this many blocks to deliver.
  void expect(HolderId holder, std::size_t blocks, double now);
  void note_delivery(HolderId holder, std::size_t blocks, double now);

  // A holder from which nothing is expected has shown that it is alive.
  void note_idle(HolderId holder);

  void estimate(ByHolder<Pace>& paces, double now) const;
  [[nodiscard]] PaceHistory history(double now) const;

 private:
  struct Holder {
    double data_blocks = 0;
    PaceRecord record;
    double since = 0;

    std::size_t expected = 0;
    std::size_t last_expected = 0;  // stays when its work is withdrawn, or a frozen holder would seem idle
  };

  [[nodiscard]] double typical_job_seconds() const;

  ByHolder<Holder> holders_;
  PaceHistory history_;
  double usual_lateness_ = 0;
};

}  // namespace prorata
