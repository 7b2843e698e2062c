#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "compute/placement/transposed_plan.hpp"
#include "sink/catalog/stored_part.hpp"
#include "sink/runtime/spawned.hpp"

namespace prorata {

// What the rounds of one transposed product share.
struct TransposedWork {
  const StoredPart& part;
  Arithmetic arithmetic = Arithmetic::native;
  std::size_t columns = 0;
  Report report{};
  std::map<HolderId, std::string> unusable{};  // holders that refused or were wrong, with a line that says so
  std::set<BlockId> damaged{};
  bool is_doubtful = false;  // it must begin again in Arithmetic::extended
  bool is_too_wide = false;  // it must begin again with fewer columns
};

// One job of a transposed product. Each holder returns partial sums of its planned blocks, which are checked one by
// one. Once the holders who still owe sums are lost, wrong, or later than the others would be, a further round moves
// those weights to other blocks. This round goes on meanwhile, and whichever ends first completes the result.
class TransposedRound {
 public:
  struct Sum {
    Matrix matrix;  // float64
    std::size_t rows_rebuilt = 0;
  };

  TransposedRound(TransposedWork& work, const Weights& weights, const TransposedPlan& plan, std::set<HolderId> avoided,
                  PaceHistory history, std::size_t depth = 0);
  TransposedRound(const TransposedRound&) = delete;
  TransposedRound& operator=(const TransposedRound&) = delete;
  ~TransposedRound();

  // Returns nullopt if too many blocks are lost, or if the work must begin again.
  Task<std::optional<Sum>> run();
  [[nodiscard]] PaceHistory history() const { return tracker_.history(job_.progress.elapsed); }
  [[nodiscard]] std::set<HolderId> debtors() const;  // who still owe sums

 private:
  struct Group {
    HolderId holder = 0;
    Weights weights{};
    Matrix received{};
  };
  struct Backup;

  [[nodiscard]] JobPlan plan_job(const Weights& weights, const TransposedPlan& plan);
  void take(HolderId holder, const Results& results, const Bytes& payload);
  void judge(BlockId first);
  void note_troubles();
  void probe_holders();
  [[nodiscard]] bool is_hopeless(const Group& group) const;
  [[nodiscard]] bool consider_backup();

  TransposedWork& work_;
  Session& session_;
  const Layout& layout_;
  std::set<HolderId> avoided_;
  std::size_t depth_;
  std::map<BlockId, Group> owed_;  // by their first blocks
  Sum sum_;
  ByHolder<std::size_t> blocks_rebuilt_ = ByHolder<std::size_t>(layout_.holders);  // for monitors
  OpenJob job_;
  PaceTracker tracker_;
  Reassembly reassembly_;
  double last_paid_off_ = 0;  // when a holder last delivered its last sum
  Instant probe_at_;
  std::unique_ptr<Backup> backup_;
};

// Progress with these paces, in which all that cannot serve `work` now counts as lost or damaged.
Progress usable_for(const TransposedWork& work, ByHolder<Pace> paces);
// For an error: the holders that cannot serve `work`.
std::string losses_of(const TransposedWork& work);

}  // namespace prorata
