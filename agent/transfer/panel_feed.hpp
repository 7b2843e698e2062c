#pragma once

#include <deque>
#include <map>
#include <optional>

#include "agent/transfer/part_reader.hpp"
#include "agent/transfer/pull_server.hpp"

namespace prorata {

// Supplies a SUMMA job with the panels of B, which pass round the ring of A's holders.
// Each panel has a head, the agent that reads it from B's holders and scales it. Every other agent pulls it from the
// nearest agent before it in the ring. No agent waits for another's computing, or keeps a panel for it: an upstream
// agent that is silent, slow or at another panel is bypassed, and as a last resort an agent reads the panel itself.
class PanelFeed {
 public:
  static std::size_t panel_bytes(const SummaSpec& spec, Precision precision);

  // `form` is a Pull of panels without pieces. `left` is this agent's shard of A.
  PanelFeed(Pull form, const SummaSpec& spec, const ShardShape& left, PartReader reader, Instant now);

  void receive(const Recipient& from, const Pull& pull) { pulls_.add(from, pull); }
  void receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now);
  void note_lost(std::span<const Pace> paces);

  // `factors` scale the source's rows.
  void step(std::span<const double> factors, Instant now, Outbox& outbox);

  // The next panel, once it is here.
  [[nodiscard]] std::optional<Matrix> current() const;
  [[nodiscard]] RowRange current_rows() const { return rows_of_panel(current_); }
  void advance() { ++current_; }
  void drop_panels() { panels_.clear(); }  // after the last

  [[nodiscard]] std::size_t panels() const { return count_; }
  [[nodiscard]] std::size_t panels_done() const { return current_; }
  [[nodiscard]] const PartReader& reader() const { return reader_; }
  [[nodiscard]] Instant wake_at() const;

 private:
  struct Panel {
    Bytes bytes;
    bool is_read_here = false;
    std::size_t rows_read = 0;
    bool is_whole = false;
  };

  struct Neighbour {
    std::string name;
    bool is_relay = false;
    bool is_lost = false;
    bool is_silent = false;
    std::size_t bypassed_until = 0;  // the first panel that may be pulled from it again
  };

  [[nodiscard]] RowRange rows_of_panel(std::size_t index) const;
  [[nodiscard]] std::optional<HolderId> upstream_for(std::size_t index) const;
  [[nodiscard]] Bytes bytes_of(Piece piece) const;
  void watch_upstream(Instant now);
  void fetch(Instant now, Outbox& outbox);
  void read_here(std::size_t index);
  void take_blocks(std::span<const double> factors, Instant now);

  PartReader reader_;
  Pull form_;
  Precision precision_;
  HolderId self_;
  std::size_t panel_blocks_;
  std::size_t count_;
  Chunking chunking_;
  ByHolder<Neighbour> ring_;
  std::vector<HolderId> heads_;  // the relays, who take turns
  std::map<HolderId, Puller> pullers_;
  Reassembly reassembly_;
  PendingPulls pulls_;
  std::map<std::size_t, Panel> panels_;
  std::deque<std::size_t> reading_;
  std::size_t current_ = 0;
  Instant started_;
  Duration reading_time_{};  // of the first panel, which everyone reads
  std::optional<Instant> starving_since_;
  Instant read_on_at_ = never;
};

}  // namespace prorata
