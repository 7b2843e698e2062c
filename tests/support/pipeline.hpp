#pragma once

#include <algorithm>
#include <vector>

#include "compute/blocks/batch.hpp"
#include "compute/coding/decoder.hpp"
#include "compute/coding/encoder.hpp"
#include "tests/support/matrices.hpp"

namespace prorata::test {

// Encoder, kernel and decoder with no network between them. Slot i of every stripe is on holder i.
class Pipeline {
 public:
  Pipeline(const Matrix& a, const Matrix& x, Code code, std::size_t block_rows,
           Arithmetic arithmetic = Arithmetic::native)
      : layout{.rows = a.rows, .block_rows = block_rows, .code = code, .holders = code.slots(), .holder_of = {}},
        encoder_({.matrix = a.view()}, a.precision, storage_of(a.precision), 7),
        x_(scale_columns(x.view(), a.precision)) {
    while (encoder_.scan_more()) {
    }
    expectation_ = Expectation::of_product(encoder_.metadata().checksums, x_.matrix, arithmetic, 0);
    for (BlockId block = 0; block < divide_up(a.rows, block_rows * code.k) * code.slots(); ++block) {
      layout.holder_of.emplace_back(block % code.slots());
      Batch batch{.blocks = {Bytes::allocate(block_rows * a.columns * size_of(a.precision))},
                  .format = {storage_of(a.precision), block_rows, a.columns},
                  .x = x_.matrix,
                  .result = allocate_matrix(a.precision, block_rows, x.columns),
                  .arithmetic = arithmetic};
      // Encodes in two pieces that meet in mid-row.
      const std::span<std::byte> bytes = batch.blocks.front().span();
      const std::size_t chunking = bytes.size() / 24 * 8;
      encoder_.encode(layout, block, 0, bytes.first(chunking));
      encoder_.encode(layout, block, chunking, bytes.subspan(chunking));
      multiply(batch);
      results.push_back(batch.result);
    }
  }

  [[nodiscard]] Decoder decoder() const { return {layout, encoder_.weights(), expectation_}; }

  // Delivers the results of each holder i whose bit i is set in `holders`.
  void deliver(Decoder& decoder, unsigned holders) const {
    for (BlockId block = 0; block < layout.blocks(); ++block) {
      if (((holders >> layout.holder_of[block]) & 1) == 0 || !decoder.wants(block)) continue;
      std::ranges::copy(bytes_of(results[block]).span(), decoder.place_for(block).data());
      decoder.accept(block);
    }
  }

  [[nodiscard]] Matrix finish(const Decoder& decoder) const {
    unscale(decoder.product(), encoder_.metadata().exponents, x_.exponents);
    return decoder.product();
  }

  void add_error(BlockId block, double error) const {
    set_element(results[block], 0, 0, element_at(results[block].view(), 0, 0) + error);
  }

  Layout layout;
  std::vector<Matrix> results;  // by block

 private:
  Encoder encoder_;
  ScaledColumns x_;
  Expectation expectation_;
};

inline bool passes(Excess excess) { return excess.over_usual <= 1; }

}  // namespace prorata::test
