#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "compute/decoder.hpp"
#include "compute/encoder.hpp"
#include "compute/kernel.hpp"
#include "tests/support/matrices.hpp"

namespace prorata {
namespace {

using test::random_matrix;
using test::scaled_error;
using test::set_element;

// Encoder, kernel and decoder with no network between them. Slot i of every stripe is on holder i.
class Pipeline {
 public:
  Pipeline(const Matrix& a, const Matrix& x, Code code, std::size_t block_rows)
      : layout{.rows = a.rows, .block_rows = block_rows, .code = code, .holders = code.slots(), .holder_of = {}},
        encoder_({.matrix = a.view()}, a.precision, 7),
        x_(scale_columns(x.view(), a.precision)) {
    while (encoder_.survey_more()) {
    }
    for (Block block = 0; block < divide_up(a.rows, block_rows * code.k) * code.slots(); ++block) {
      layout.holder_of.push_back(static_cast<Block>(layout.slot_of(block)));
      Batch batch{.blocks = {Bytes::allocate(block_rows * encoder_.row_bytes())},
                  .block_rows = block_rows,
                  .x = x_.matrix,
                  .result = allocate_matrix(a.precision, block_rows, x.columns)};
      // In two pieces that meet in mid-row.
      const std::span<std::byte> bytes = batch.blocks.front().span();
      const std::size_t cut = bytes.size() / 24 * 8;
      encoder_.encode(layout, block, 0, bytes.first(cut));
      encoder_.encode(layout, block, cut, bytes.subspan(cut));
      multiply(batch);
      results.push_back(batch.result);
    }
  }

  [[nodiscard]] Decoder decoder() const {
    return {layout,
            {.precision = x_.matrix.precision,
             .depth = x_.matrix.rows,
             .weights = encoder_.weights(),
             .checksums = checksums_of_product(encoder_.survey().checksums, x_.matrix)}};
  }

  // `holders` has a bit for each.
  void deliver(Decoder& decoder, unsigned holders) const {
    for (Block block = 0; block < layout.blocks(); ++block) {
      if (((holders >> layout.holder_of[block]) & 1) == 0 || !decoder.wants(block)) continue;
      std::ranges::copy(bytes_of(results[block]).span(), decoder.place_for(block).data());
      decoder.accept(block);
    }
  }

  [[nodiscard]] Matrix finish(const Decoder& decoder) const {
    unscale(decoder.product(), encoder_.survey().exponents, x_.exponents);
    return decoder.product();
  }

  void add_error(Block block, double error) const {
    set_element(results[block], 0, 0, element_at(results[block].view(), 0, 0) + error);
  }

  Layout layout;
  std::vector<Matrix> results;  // by block

 private:
  Encoder encoder_;
  ScaledColumns x_;
};

std::vector<unsigned> survivor_sets(const Code& code) {
  std::vector<unsigned> sets;
  for (unsigned set = 0; set < 1U << code.slots(); ++set) {
    if (std::cmp_equal(std::popcount(set), code.k)) sets.push_back(set);
  }
  return sets;
}

std::vector<Code> all_codes() {
  std::vector<Code> codes;
  for (std::size_t r = 0; r <= Code::parity_max; ++r) {
    for (std::size_t k = 1; k <= Code::data_max; ++k) codes.push_back({.k = k, .r = r});
  }
  return codes;
}

Matrix constant_matrix(Precision precision, std::size_t rows, std::size_t columns, double value) {
  Matrix matrix = allocate_matrix(precision, rows, columns);
  for (std::size_t i = 0; i < rows * columns; ++i) set_element(matrix, i / columns, i % columns, value);
  return matrix;
}

constexpr unsigned everyone = ~0U;

}  // namespace

TEST_CASE("every erasure pattern of every code decodes within the bound, however the rows differ in size") {
  Random random(1);
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    const Matrix a = random_matrix(random, precision, 37, 19, precision == Precision::float64 ? 100 : 12);
    const Matrix x = random_matrix(random, precision, 19, 3);
    for (const Code& code : all_codes()) {
      const Pipeline pipeline(a, x, code, 2);
      for (const unsigned survivors : survivor_sets(code)) {
        INFO("k = ", code.k, ", r = ", code.r, ", survivors ", survivors);
        Decoder decoder = pipeline.decoder();
        pipeline.deliver(decoder, survivors);
        REQUIRE(decoder.is_complete());
        REQUIRE(decoder.passes());
        REQUIRE((decoder.rows_rebuilt() == 0) == (survivors == (1U << code.k) - 1));
        REQUIRE(scaled_error(pipeline.finish(decoder), a.view(), x.view()) <= 64);
      }
    }
  }
}

TEST_CASE("no erasure pattern amplifies errors by more than the documented factor") {
  const std::array<double, 4> documented{1, 15, 39, 70};
  for (const Code& code : all_codes()) {
    for (const unsigned survivors : survivor_sets(code)) {
      std::vector<std::size_t> slots;
      for (std::size_t slot = 0; slot < code.slots(); ++slot) {
        if (((survivors >> slot) & 1) != 0) slots.push_back(slot);
      }
      for (const Recipe& recipe : recipes_for(code, slots)) REQUIRE(recipe.amplification <= documented.at(code.r));
    }
  }
}

TEST_CASE("rows at the ends of the range, and rows of zeros, survive being rebuilt") {
  Random random(2);
  const Matrix a = random_matrix(random, Precision::float64, 4, 5);
  const Matrix x = constant_matrix(Precision::float64, 5, 2, 1e-5);
  const std::array<double, 4> sizes{1.5e308, 0, 1e-300, 1};
  for (std::size_t i = 0; i < 20; ++i) set_element(a, i / 5, i % 5, sizes.at(i / 5) * random.uniform(0.7, 1));
  const Pipeline pipeline(a, x, {.k = 4, .r = 1}, 1);
  for (const unsigned survivors : survivor_sets(pipeline.layout.code)) {
    Decoder decoder = pipeline.decoder();
    pipeline.deliver(decoder, survivors);
    CHECK(decoder.passes());
    CHECK(scaled_error(pipeline.finish(decoder), a.view(), x.view()) <= 16);
  }
}

TEST_CASE("honest rounding passes the check, even where all terms round the same way") {
  const std::vector<std::pair<std::size_t, std::size_t>> shapes{{1, 1},    {100'000, 1}, {64, 30},
                                                                {64, 250}, {64, 2000},   {8, 200'000}};
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const auto& [rows, depth] : shapes) {
      for (const std::size_t columns : {1U, 5U}) {
        const double value = 0.1 * real(columns + (depth % 7));
        INFO(name_of(precision), ": ", rows, " x ", depth, " x ", columns);
        const Pipeline pipeline(constant_matrix(precision, rows, depth, value),
                                constant_matrix(precision, depth, columns, 0.7), {.k = 1, .r = 0}, divide_up(rows, 4));
        Decoder decoder = pipeline.decoder();
        pipeline.deliver(decoder, everyone);
        CHECK(decoder.passes());
      }
    }
  }
}

TEST_CASE("the check sees an error of ten times its threshold, and not one of a tenth") {
  Random random(3);
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    const Matrix a = random_matrix(random, precision, 400, 100);
    const Matrix x = random_matrix(random, precision, 100, 2);
    const double threshold = epsilon_of(precision) * (64 + (8 * std::sqrt(100))) * std::sqrt(400);
    for (const double factor : {0.1, 10.0, std::numeric_limits<double>::quiet_NaN()}) {
      for (Block block = 0; block < 400; block += 57) {
        const Pipeline pipeline(a, x, {.k = 4, .r = 0}, 1);
        pipeline.add_error(block, factor * threshold);
        Decoder decoder = pipeline.decoder();
        pipeline.deliver(decoder, everyone);
        CHECK(decoder.passes() == (factor < 1));
      }
    }
  }
}

TEST_CASE("an audit names the one holder that is wrong, in data or in parity, and mends the product") {
  Random random(4);
  const Matrix a = random_matrix(random, Precision::float64, 48, 9);
  const Matrix x = random_matrix(random, Precision::float64, 9, 2);
  for (const Code code : {Code{1, 1}, Code{3, 1}, Code{4, 2}}) {
    for (std::size_t liar = 0; liar < code.slots(); ++liar) {
      const Pipeline pipeline(a, x, code, 2);
      pipeline.add_error(pipeline.layout.block_at(2, liar), 1e-6);
      Decoder decoder = pipeline.decoder();
      pipeline.deliver(decoder, 1U << liar);
      pipeline.deliver(decoder, everyone);
      REQUIRE_FALSE(decoder.passes());
      decoder.begin_audit();
      pipeline.deliver(decoder, everyone);
      const Decoder::Verdict verdict = decoder.conclude_audit();
      CHECK(verdict.passed);
      CHECK(verdict.faulty == liar);
      CHECK(scaled_error(pipeline.finish(decoder), a.view(), x.view()) <= 64);
    }
  }
}

TEST_CASE("two liars, or one with no parity, give no result and no name") {
  Random random(5);
  const Matrix a = random_matrix(random, Precision::float64, 48, 9);
  const Matrix x = random_matrix(random, Precision::float64, 9, 2);
  for (const std::size_t r : {0U, 1U}) {
    const Pipeline pipeline(a, x, {.k = 3, .r = r}, 2);
    pipeline.add_error(0, 1);
    if (r == 1) pipeline.add_error(1, -1);  // these cancel in the parity's sum
    Decoder decoder = pipeline.decoder();
    pipeline.deliver(decoder, everyone);
    decoder.begin_audit();
    pipeline.deliver(decoder, everyone);
    const Decoder::Verdict verdict = decoder.conclude_audit();
    CHECK_FALSE(verdict.passed);
    CHECK_FALSE(verdict.faulty);
  }
}

TEST_CASE("a batch of scattered blocks gives the same product on any number of threads") {
  Random random(6);
  for (const std::size_t columns : {1U, 3U, 40U}) {
    const Matrix a = random_matrix(random, Precision::float64, 30, 11);
    const std::vector<std::size_t> rows{3, 4, 5, 6, 7, 8, 21, 22, 23, 12, 13, 14};
    Batch batch{
        .blocks = {}, .block_rows = 3, .x = random_matrix(random, Precision::float64, 11, columns), .result = {}};
    for (std::size_t i = 0; i < rows.size(); i += 3) batch.blocks.push_back(bytes_of(rows_of(a, {rows[i], 3})));
    const Matrix chosen = copy_of({.matrix = a.view(), .chosen = rows});
    for (const std::size_t threads : {1U, 5U, 64U}) {
      batch.result =
          constant_matrix(Precision::float64, rows.size(), columns, std::numeric_limits<double>::quiet_NaN());
      for (const Rectangle& piece : split_batch(batch, threads)) multiply(batch, piece);
      CHECK(scaled_error(batch.result, chosen.view(), batch.x.view()) <= 4);
    }
  }
}

}  // namespace prorata
