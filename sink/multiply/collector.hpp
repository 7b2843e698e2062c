#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "compute/coding/decoder.hpp"
#include "compute/placement/pace_tracker.hpp"
#include "sink/runtime/open_job.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {

enum class Outcome : std::uint8_t {
  checked,         // the decoder has a product that passed its check
  doubtful,        // its rounding is unusual, but possible; it must be computed again with Arithmetic::extended
  abandoned,       // stopped, so that idle agents can take over the remaining rows
  lost_blocks,     // too many holders were lost to finish
  wrong,           // the product failed its check, and no one holder explains it
  wrong_and_lost,  // as `wrong`, but the blocks of lost holders might have identified the culprit
};

// Runs a product to its end on the sink. It feeds results to the Decoder, estimates the holders' paces, and
// sends a holder a receipt when one is due or would change its work order. It audits a product that fails the check.
class Collector {
 public:
  Collector(Session& session, OpenJob& job, Decoder& decoder, PaceHistory history = {});

  // Gives up once the job has been unable to finish for `patience`, which gives a lost holder time to come back. While
  // `*are_others_idle`, also gives up if the job is far from done.
  Task<Outcome> run(Duration patience, const bool* are_others_idle = nullptr);

  // Adds this job's figures to a report that lists the session's nodes.
  void add_to(Report& report) const;

  [[nodiscard]] PaceHistory history() const { return tracker_.history(job_.progress.elapsed); }

 private:
  struct Holder {
    std::vector<BlockId> told;  // its work order as of its last receipt, without the blocks that have arrived since
    double told_at = 0;
    std::size_t rows = 0;
    Instant last_result;
  };

  [[nodiscard]] bool is_late(Instant last_in_company) const;
  [[nodiscard]] bool is_far_from_done() const;
  Task<void> exchange();
  Task<Outcome> check();
  Task<Outcome> audit();
  void take(HolderId holder, const Results& results, const Bytes& payload);
  Instant publish_receipts();
  [[nodiscard]] std::vector<double> finishes_as_told() const;
  [[nodiscard]] bool may_have_news(HolderId holder, std::span<const double> finishes) const;
  [[nodiscard]] bool is_worth_telling(BlockId block, std::span<const double> finishes) const;

  Session& session_;
  OpenJob& job_;
  Decoder& decoder_;
  const Layout& layout_;
  Chunking chunking_;
  Reassembly reassembly_;
  PaceTracker tracker_;
  ByHolder<Holder> holders_;
  ByBlock<bool> counted_;
  Decoder::Verdict verdict_;  // of the audit, if there was one
  Instant started_;
};

}  // namespace prorata
