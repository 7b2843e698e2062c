#include <doctest/doctest.h>

#include "compute/blocks/block_sum.hpp"
#include "tests/support/matrices.hpp"

namespace prorata {

TEST_CASE("every kind of block expands, multiplies transposed and combines to the same numbers") {
  for (const Storage storage :
       {Storage::float64, Storage::float32, Storage::float16, Storage::int8, Storage::uint8, Storage::int16}) {
    const BlockFormat format{.storage = storage, .rows = 2, .columns = 3, .shift = size_of(storage) <= 2 ? 2 : 0};
    const BlockKind& kind = format.kind();
    const std::array<double, 6> values{1, 2, 3, 4, 5, 6};
    const Bytes block = Bytes::allocate(format.bytes());
    kind.combiner()->store(format, values.data(), block.span());
    CHECK(format.entries() == 6);
    CHECK(kind.is_valid(format, block));
    CHECK_FALSE(kind.is_valid(format, block.slice(0, block.size() - 1)));

    const Matrix sums = test::constant_matrix(Precision::float64, 3, 2, 100);
    kind.multiply_transposed(format, block, test::constant_matrix(Precision::float64, 2, 2, 2), sums, cpu_device());
    CHECK(std::ranges::equal(std::span(sums.elements<double>(), 6), std::array{110, 110, 114, 114, 118, 118}));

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
