#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compute/coding/encoder.hpp"
#include "sink/runtime/assignment.hpp"
#include "sink/runtime/open_job.hpp"

namespace prorata {

inline std::size_t entries_per_row(const MatrixView& a) { return divide_up(entry_count(a), a.rows); }

// What agents are asked to agree on for A times X, with both in the sink's memory.
Proposal one_shot_proposal(const Session& session, const MatrixView& a, std::size_t rows, const MatrixView& x);

LayoutRequest one_shot_request(const MatrixView& a, std::size_t rows, const MatrixView& x);

// Narrow entries travel as they are. Others are sent in the precision of the product.
inline Storage one_shot_storage(const MatrixView& a, Precision precision) {
  return size_of(own_storage(a)) <= size_of(precision) ? own_storage(a) : storage_of(precision);
}

// Multiplies A by a panel of X's columns that fits the agents, in as many waves of rows as their memory requires. Rows
// that a wave fails to deliver go into the next wave, so the job completes as long as one agent lives.
class PanelJob {
 public:
  // What the first wave can reuse, if the caller has it already.
  struct Start {
    std::optional<Assignment> assignment;
    Encoder* encoder = nullptr;  // of all of A
    const bool* are_others_idle = nullptr;
  };

  PanelJob(Session& session, const MatrixView& a, const MatrixView& x);

  Task<Product> run(Start start);

 private:
  Task<void> wave(Start start);
  [[nodiscard]] std::vector<std::size_t> starts_of_missing() const;
  void note_losses(const OpenJob& job, std::size_t rows_left);
  void keep(const Matrix& product, std::span<const RowRange> decoded, const MatrixMetadata& metadata);
  [[nodiscard]] Precision precision() const { return scaled_.matrix.precision; }

  Session& session_;
  Subrows subrows_;
  HeldView cut_;
  MatrixView a_;  // in subrows, if it is sparse
  MatrixView x_;
  ScaledColumns scaled_;
  Arithmetic arithmetic_ = Arithmetic::native;
  std::set<NodeId> excluded_;
  std::vector<SpecialEntry> special_in_a_;
  std::vector<std::size_t> missing_;  // rows still to compute; each wave takes a prefix
  std::vector<Exponent> exponents_;   // of the rows that are done
  Matrix result_;                     // scaled until the end
  Report report_;
  std::string last_losses_;
};

}  // namespace prorata
