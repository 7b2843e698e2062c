#include <doctest/doctest.h>

#include "compute/blocks/batch.hpp"
#include "compute/blocks/block_sum.hpp"
#include "compute/kernels/storage.hpp"
#include "tests/support/matrices.hpp"

namespace prorata {

TEST_CASE("every kind of block expands, multiplies transposed and combines to the same numbers") {
  for (const Storage storage : all_storages) {
    const BlockFormat format{.storage = storage, .rows = 2, .columns = 3, .shift = size_of(storage) <= 2 ? 2 : 0};
    const BlockKind& kind = format.kind();
    const std::array<double, 6> values{1, 2, 3, 4, 5, 6};
    const Bytes block = Bytes::allocate(format.bytes());
    kind.combiner()->store(format, values.data(), block.span());
    CHECK(format.entries() == 6);
    CHECK(kind.is_valid(format, block));
    CHECK_FALSE(kind.is_valid(format, block.slice(0, block.size() - 1)));

    const Matrix sums = test::constant_matrix(Precision::float64, 3, 2, 100);
    multiply(Batch{.blocks = {block},
                   .format = format,
                   .x = test::constant_matrix(Precision::float64, 2, 2, 2),
                   .result = sums,
                   .is_transposed = true});
    CHECK(std::ranges::equal(std::span(sums.elements<double>(), 6), std::array{110, 110, 114, 114, 118, 118}));

    const std::array rows{RowRange{1, 1}};
    const std::array columns{RowRange{0, 1}, RowRange{2, 1}};
    std::array<double, 2> selected{};
    kind.expand({storage, 1, 2, format.shift}, kind.select(format, block, rows, columns), {{0, 1}, 0, 2},
                selected.data());
    CHECK(selected == std::array{4.0, 6.0});

    BlockSum sum;
    sum.add(3, format, block.span());
    sum.add(-0.5, format, block.span());
    sum.write_to(format, block.span());
    std::array<double, 2> part{};
    kind.expand(format, block, {.rows = {1, 1}, .first_column = 1, .columns = 2}, part.data());
    CHECK(part == std::array{12.5, 15.0});
  }
}

}  // namespace prorata
