#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sink/catalog/stored_part.hpp"

namespace prorata {

// Reads entries of a stored part from their holders, and nothing else, in small requests of which several are under way
// at once. In place of a block that is lost or damaged, it reads the same places in k others, and decodes them.
class EntryReader {
 public:
  // Consecutive rows of the output that came from one block.
  struct Run {
    RowRange rows;
    double amplification = 1;  // as in a DecodingRow
    bool is_rebuilt = false;
  };

  // It reads nothing from the holder `avoided`. The part must keep its layout meanwhile.
  EntryReader(const StoredPart& part, std::optional<HolderId> avoided);

  // Fills `out` with the scaled entries, row by row. Returns nullopt if some stripe has lost too many blocks.
  Task<std::optional<std::vector<Run>>> read(std::span<const RowRange> rows, std::span<const RowRange> columns,
                                             std::span<double> out);
  [[nodiscard]] std::string losses() const;
  void add_to(Report& report) const;

 private:
  // As much of one data block as a message holds.
  struct Fragment {
    std::size_t block_index = 0;
    std::vector<RowRange> rows;  // within the block
    std::vector<RowRange> columns;
    std::size_t run = 0;
    std::size_t first_column = 0;  // in the output
    std::vector<Term> terms{};
    std::map<BlockId, Bytes> received{};
  };
  struct Request {
    std::size_t fragment = 0;
    BlockId block = 0;
  };

  void cut(std::span<const RowRange> rows, std::span<const RowRange> columns);
  [[nodiscard]] bool ask_for_more();
  void take(const NodeMessage& incoming);
  void decode(Fragment& fragment);
  void ask_again(const std::function<bool(std::uint64_t sequence, const Request&)>& is_lost);
  [[nodiscard]] SurvivingBlocks readable() const;
  [[nodiscard]] NodeId node_of(BlockId block) const;

  Session& session_;
  const StoredPart& part_;
  Holders holders_;
  BlockFormats formats_;
  Stamp id_;
  SurvivingBlocks surviving_;  // but for the holders that are only silent
  std::map<HolderId, std::string> troubles_;
  ByHolder<std::size_t> rows_read_;

  std::span<double> out_;
  std::size_t width_ = 0;  // of the output
  std::vector<Run> runs_;
  std::vector<Fragment> fragments_;
  std::set<std::size_t> unasked_;             // fragments
  std::map<std::uint64_t, Request> awaited_;  // by sequence number
  std::uint64_t sequence_ = 0;
};

}  // namespace prorata
