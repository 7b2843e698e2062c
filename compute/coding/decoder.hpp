#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "compute/coding/check.hpp"
#include "compute/placement/layout.hpp"

namespace prorata {

// Assembles a scaled product from the results of its blocks. A stripe is decoded as soon as any k of its results are
// in, and its rows go into the Check. If that fails, an audit collects the remaining blocks and decodes without each
// holder in turn, to find the one that returned wrong numbers.
class Decoder {
 public:
  struct Verdict {
    Excess excess;                     // of the product as it now stands
    bool is_mended = false;            // some holder's blocks have been replaced
    std::optional<HolderId> faulty{};  // set only if erasing that holder, and no other, passes the check
  };

  // `weights` are by row, and must outlive the decoder.
  Decoder(const Layout& layout, const ChecksumWeights& weights, Expectation expectation);

  [[nodiscard]] std::size_t row_bytes() const { return product_.columns * size_of(product_.precision); }
  [[nodiscard]] bool wants(BlockId block) const;

  // Where a wanted block's result must be written before accept().
  [[nodiscard]] Bytes place_for(BlockId block);
  void accept(BlockId block);

  [[nodiscard]] const ByBlock<bool>& arrived() const { return arrived_; }
  [[nodiscard]] bool is_complete() const { return decoded_stripes_ == layout_.stripes(); }
  [[nodiscard]] std::vector<RowRange> decoded_rows() const;
  [[nodiscard]] std::size_t blocks_in_use() const;  // counts at most k for each stripe
  [[nodiscard]] std::size_t rows_decoded() const { return rows_decoded_; }
  [[nodiscard]] std::size_t rows_rebuilt() const { return rows_rebuilt_; }
  [[nodiscard]] const ByHolder<std::size_t>& blocks_rebuilt() const { return blocks_rebuilt_; }

  // Checks the rows decoded so far against `expected`, which covers just those rows; by default, the whole product.
  [[nodiscard]] Excess excess(const Expectation& expected) const { return check_.excess(expected); }
  [[nodiscard]] Excess excess() const { return excess(expectation_); }
  [[nodiscard]] Arithmetic arithmetic() const { return expectation_.arithmetic; }

  void begin_audit();
  [[nodiscard]] Verdict conclude_audit();

  [[nodiscard]] Matrix product() const;

 private:
  [[nodiscard]] bool is_auditing() const { return received_.data != product_.data; }
  [[nodiscard]] Bytes rows_for(const Matrix& matrix, BlockId data) const;
  void decode(StripeId stripe, std::span<const SlotId> at_hand);
  void rebuild(StripeId stripe, std::span<const SlotId> at_hand, const DecodingRow& decoding);
  [[nodiscard]] std::optional<Excess> decode_without(std::optional<HolderId> holder);

  const Layout& layout_;
  const ChecksumWeights& weights_;
  std::vector<Checksums> weights_buffer_;
  Expectation expectation_;
  Matrix product_;         // with padding
  Matrix received_;        // data results: product_ itself, until an audit needs them kept apart
  ByBlock<Bytes> parity_;  // allocated on demand
  ByBlock<bool> arrived_;
  ByStripe<std::vector<SlotId>> slots_;  // in order of arrival
  std::size_t decoded_stripes_ = 0;
  std::size_t rows_decoded_ = 0;
  std::size_t rows_rebuilt_ = 0;
  ByHolder<std::size_t> blocks_rebuilt_ = ByHolder<std::size_t>(layout_.holders);
  Check check_;
};

}  // namespace prorata
