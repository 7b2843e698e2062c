#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sink/catalog/stored_part.hpp"

namespace prorata {

// Some entries of one data block, no more than a message holds.
struct Fragment {
  std::size_t block_index = 0;
  std::vector<RowRange> rows;  // within the block
  std::vector<RowRange> columns;
  std::vector<Term> terms{};  // of which it is the sum
  std::map<BlockId, Bytes> received{};

  [[nodiscard]] bool is_rebuilt(const Layout& layout) const {
    return terms.front().block != layout.data_block(block_index);
  }
};

// Ascending rows of a layout, as rows within each data block, by the block's index.
std::map<std::size_t, std::vector<RowRange>> rows_by_block(const Layout& layout, std::span<const RowRange> rows);

// Whether a read may round floating-point rows that it could have exactly, to avoid a slow link.
enum class Fidelity : std::uint8_t { exact, to_rounding };

// Reads fragments of a stored part from their holders, in small requests of which several are under way at once. In
// place of a block that is lost or damaged, it reads the same places in k others.
class FragmentReader {
 public:
  // Is given each fragment once, with all its terms, and its place in the list.
  using Take = std::function<void(std::size_t index, const Fragment& fragment)>;

  // It reads nothing from the holder `avoided`. The part must keep its layout meanwhile.
  FragmentReader(const StoredPart& part, std::optional<HolderId> avoided);

  // Reads round the holders behind slow links where that pays. `fraction` is how much of the part will be read.
  // Returns whether there are any.
  bool bypass_slow_links(double fraction, Fidelity fidelity);

  // Returns false if some stripe has lost too many blocks.
  Task<bool> read(std::vector<Fragment> fragments, const Take& take_fragment);

  [[nodiscard]] std::string losses() const;
  void add_to(Report& report) const;

 private:
  struct Request {
    std::size_t fragment = 0;
    BlockId block = 0;
  };

  [[nodiscard]] bool ask_for_more();
  void take(const NodeMessage& incoming);
  void deliver_if_whole(std::size_t index);
  void ask_again(const std::function<bool(std::uint64_t sequence, const Request&)>& is_lost);
  [[nodiscard]] bool is_rebuilt_exactly() const {
    return part_.entry().is_rebuilt_exactly() || part_.layout().code.k == 1;
  }
  [[nodiscard]] SurvivingBlocks readable() const;
  [[nodiscard]] NodeId node_of(BlockId block) const;

  Session& session_;
  const StoredPart& part_;
  Holders holders_;
  BlockFormats formats_;
  Stamp id_;
  SurvivingBlocks surviving_;  // but for the holders that are only silent
  std::map<HolderId, std::string> troubles_;
  std::vector<HolderId> bypassed_;
  ByHolder<std::size_t> rows_read_;

  Take take_;
  std::vector<Fragment> fragments_;
  std::set<std::size_t> unasked_;             // fragments
  std::map<std::uint64_t, Request> awaited_;  // by sequence number
  std::uint64_t sequence_ = 0;
};

}  // namespace prorata
