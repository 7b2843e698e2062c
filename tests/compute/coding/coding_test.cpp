#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "tests/support/pipeline.hpp"

namespace prorata {
namespace {

using test::constant_matrix;
using test::passes;
using test::Pipeline;
using test::random_matrix;
using test::scaled_error;
using test::set_element;

std::vector<unsigned> survivor_sets(const Code& code) {
  std::vector<unsigned> sets;
  for (unsigned set = 0; set < 1U << code.slots(); ++set) {
    if (std::cmp_equal(std::popcount(set), code.k)) sets.push_back(set);
  }
  return sets;
}

std::vector<SlotId> slots_in(unsigned set, const Code& code) {
  std::vector<SlotId> slots;
  for (SlotId slot = 0; slot < code.slots(); ++slot) {
    if (((set >> slot) & 1) != 0) slots.push_back(slot);
  }
  return slots;
}

std::vector<Code> all_codes() {
  std::vector<Code> codes;
  for (std::size_t r = 0; r <= Code::parity_max; ++r) {
    for (std::size_t k = 1; k <= Code::data_max; ++k) codes.push_back({.k = k, .r = r});
  }
  return codes;
}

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
        REQUIRE(passes(decoder.excess()));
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
      for (const DecodingRow& decoding : decoding_rows(code, slots_in(survivors, code)))
        REQUIRE(decoding.amplification <= documented.at(code.r));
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
    CHECK(passes(decoder.excess()));
    CHECK(scaled_error(pipeline.finish(decoder), a.view(), x.view()) <= 16);
  }
}

TEST_CASE("an integer code fits int16, and any k blocks give back the data with little amplification") {
  for (std::size_t k = 1; k <= Code::data_max; ++k) {
    for (std::size_t r = 1; r <= Code::parity_max; ++r) {
      const Code code{.k = k, .r = r, .is_integer = true};
      for (SlotId slot(k); slot < code.slots(); ++slot) CHECK(code.size_of(slot) <= 128);
      for (const unsigned survivors : survivor_sets(code)) {
        for (const DecodingRow& row : decoding_rows(code, slots_in(survivors, code)))
          CHECK(row.amplification <= (r == 3 ? 128 : 67));
      }
    }
  }
}

TEST_CASE("a batch of scattered blocks gives the same product on any number of threads") {
  Random random(6);
  for (const std::size_t columns : {1U, 3U, 40U}) {
    const Matrix a = random_matrix(random, Precision::float64, 30, 11);
    const std::vector<std::size_t> rows{3, 4, 5, 6, 7, 8, 21, 22, 23, 12, 13, 14};
    Batch batch{.blocks = {},
                .format = {storage_of(Precision::float64), 3, 11},
                .x = random_matrix(random, Precision::float64, 11, columns),
                .result = {}};
    for (std::size_t i = 0; i < rows.size(); i += 3) batch.blocks.push_back(bytes_of(rows_of(a, {rows[i], 3})));
    const Matrix chosen = copy_of(a.view(), rows);
    for (const std::size_t threads : {1U, 5U, 64U}) {
      batch.result =
          constant_matrix(Precision::float64, rows.size(), columns, std::numeric_limits<double>::quiet_NaN());
      for (const Rectangle& piece : split_batch(batch, threads)) multiply(batch, piece);
      CHECK(scaled_error(batch.result, chosen.view(), batch.x.view()) <= 4);
    }
  }
}

TEST_CASE("the error of a float32 product does not grow with its depth, even where all terms round the same way") {
  for (const std::size_t depth : {2049U, 300'000U}) {
    for (const std::size_t columns : {1U, 5U}) {
      const Matrix a = constant_matrix(Precision::float32, 3, depth, 0.3);
      const Matrix x = constant_matrix(Precision::float32, depth, columns, 0.7);
      for (const Arithmetic arithmetic : {Arithmetic::native, Arithmetic::extended}) {
        const Batch batch{.blocks = {bytes_of(a)},
                          .format = {storage_of(a.precision), a.rows, a.columns},
                          .x = x,
                          .result = allocate_matrix(Precision::float32, a.rows, columns),
                          .arithmetic = arithmetic};
        multiply(batch);
        CHECK(scaled_error(batch.result, a.view(), x.view()) <= (arithmetic == Arithmetic::native ? 96 : 0.5));
      }
    }
  }
}

TEST_CASE("float64 sums cover every tile of a float32 result, also when they are kept from panel to panel") {
  Random random(7);
  const Matrix a = random_matrix(random, Precision::float32, 515, 5);
  const Matrix x = random_matrix(random, Precision::float32, 5, 1030);
  Batch batch{.blocks = {bytes_of(a)},
              .format = {storage_of(a.precision), a.rows, a.columns},
              .x = x,
              .result = zero_matrix(Precision::float32, a.rows, x.columns),
              .arithmetic = Arithmetic::extended};
  multiply(batch);
  CHECK(scaled_error(batch.result, a.view(), x.view()) <= 0.5);

  batch.result = zero_matrix(Precision::float32, a.rows, x.columns);
  const Matrix sums = constant_matrix(Precision::float64, a.rows, x.columns, 9);
  for (const RowRange panel : {RowRange{0, 3}, RowRange{3, 2}}) {
    batch.x = rows_of(x, panel);
    batch.panel = Batch::Panel{.first_row = panel.first, .sums = sums};
    for (const Rectangle& piece : split_batch(batch, 3)) multiply(batch, piece);
  }
  CHECK(scaled_error(batch.result, a.view(), x.view()) <= 0.5);
}

}  // namespace prorata
