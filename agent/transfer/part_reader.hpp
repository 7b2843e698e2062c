#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/storage/shard.hpp"
#include "agent/transfer/puller.hpp"
#include "compute/blocks/block_sum.hpp"

namespace prorata {

// Gets the data blocks of a coded matrix from the agents that hold it, and rebuilds those that nobody can give.
// It adds up one block after another, so its memory does not grow with the width of the code.
class PartReader {
 public:
  struct Settings {
    Stamp job;
    std::string self;
    std::size_t piece_bytes = 0;
    std::optional<Duration> patience{};  // with a silent holder; nullopt: never bypass, so all readers get equal bits
  };

  // `own` is this agent's shard of the source, if it has one.
  PartReader(SourcePart source, std::shared_ptr<Shard> own, Settings settings);

  // Spends up to `spare_bytes` on fetching more blocks at once, and returns how many bytes it used.
  std::size_t look_further_ahead(std::size_t spare_bytes);

  // Data blocks go by their index, and are taken in the order in which they were wanted.
  void want(std::size_t index) { wanted_.push_back(index); }
  [[nodiscard]] std::optional<Bytes> take();

  void receive(const Sender& from, const Pieces& answer, const Bytes& payload, Instant now);
  void suspect(const std::string& holder, bool is_suspect);  // the sink reports the holder as lost, or as back
  void step(Instant now, Outbox& outbox);

  [[nodiscard]] const SourcePart& source() const { return source_; }
  [[nodiscard]] const std::shared_ptr<Shard>& own() const { return own_; }
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }
  [[nodiscard]] std::size_t bytes_received() const { return bytes_received_; }
  [[nodiscard]] Instant wake_at() const;

 private:
  struct Fetched {
    Bytes bytes;
    bool is_whole = false;
  };

  [[nodiscard]] std::optional<std::vector<Term>> terms_of(std::size_t index) const;
  [[nodiscard]] std::vector<BlockId> upcoming() const;
  [[nodiscard]] Bytes at_hand(BlockId block);
  void lose(HolderId holder, std::optional<BlockId> only = {});
  void reconsider();

  SourcePart source_;
  std::shared_ptr<Shard> own_;
  Settings settings_;
  std::optional<HolderId> self_;  // as a holder
  Chunking chunking_;
  std::size_t ahead_ = 2;   // blocks that are on their way or wait to be used
  SurvivingBlocks prompt_;  // the source without its silent holders
  std::set<HolderId> silent_;
  std::map<HolderId, Puller> pullers_;
  Reassembly reassembly_;
  std::map<BlockId, Fetched> fetched_;
  std::deque<std::size_t> wanted_;
  std::vector<Term> begun_;  // the terms of wanted_.front(), of which the first added_ are in sum_
  std::size_t added_ = 0;
  BlockSum sum_;
  std::size_t bytes_received_ = 0;
  std::vector<std::string> lost_;
  std::optional<std::string> failure_;
};

}  // namespace prorata
