#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "tests/support/pipeline.hpp"

namespace prorata {
namespace {

using test::constant_matrix;
using test::matrix_of;
using test::passes;
using test::Pipeline;
using test::random_matrix;
using test::scaled_error;

constexpr unsigned everyone = ~0U;

Excess excess_of(const Pipeline& pipeline, unsigned holders = everyone) {
  Decoder decoder = pipeline.decoder();
  pipeline.deliver(decoder, holders);
  return decoder.excess();
}

// Of mean zero, and quicker to draw than Gaussians.
Matrix noise(Random& random, Precision precision, std::size_t rows, std::size_t columns) {
  return matrix_of(precision, rows, columns, [&](std::size_t, std::size_t) { return random.uniform(-1, 1); });
}

// The least excess that block 0 earns by being zeros, its result for an earlier X, or swapped with block 1.
Excess least_excess_of_lies(Pipeline& pipeline, const Matrix& stale) {
  const std::vector<Matrix> honest = pipeline.results;
  const Matrix zeros = zero_matrix(stale.precision, stale.rows, stale.columns);
  Excess least{.over_possible = infinity, .over_usual = infinity};
  for (const auto& [first, second] : {std::pair(zeros, honest[1]), {stale, honest[1]}, {honest[1], honest[0]}}) {
    pipeline.results[0] = first;
    pipeline.results[1] = second;
    const Excess excess = excess_of(pipeline);
    least = {std::min(least.over_possible, excess.over_possible), std::min(least.over_usual, excess.over_usual)};
  }
  pipeline.results = honest;
  return least;
}

}  // namespace

TEST_CASE("a block of zeros, a stale block and swapped blocks fail the check, with long rows or very many") {
  struct Shape {
    std::size_t rows;
    std::size_t depth;
    std::size_t block_rows;
  };
  Random random(8);
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const auto [rows, depth, block_rows] : {Shape{8, 1'000'000, 1}, Shape{10'000'000, 2, 1000}}) {
      INFO(name_of(precision), ": ", rows, " x ", depth);
      const Matrix a = noise(random, precision, rows, depth);
      const Matrix x = noise(random, precision, depth, 1);
      const Code code{.k = 4, .r = 0};
      const Matrix stale =
          Pipeline(rows_of(a, {0, block_rows}), noise(random, precision, depth, 1), {}, block_rows).results[0];
      Pipeline native(a, x, code, block_rows);
      CHECK(passes(excess_of(native)));
      const Excess least = least_excess_of_lies(native, stale);
      CHECK(least.over_usual > 10);
      if (least.over_possible > 10) continue;

      // Rounding might explain it, so the product would be computed again.
      Pipeline extended(a, x, code, block_rows, Arithmetic::extended);
      CHECK(passes(excess_of(extended)));
      CHECK(least_excess_of_lies(extended, stale).over_possible > 10);
    }
  }
}

TEST_CASE("no honest float32 product is called wrong, and only terms that cancel in long runs put it in doubt") {
  constexpr std::size_t rows = 16;
  constexpr std::size_t depth = 30'000;
  Random random(9);
  using Value = std::function<double(std::size_t, std::size_t)>;
  const Value constant = [](std::size_t row, std::size_t) { return 0.1 * real(1 + (row % 2)); };
  const Value positive = [&](std::size_t, std::size_t) { return random.uniform(); };
  const Value by_column = [&](std::size_t, std::size_t column) {
    return random.gaussian() * std::pow(10.0, real(column % 25) - 12);
  };
  const Value by_row = [&](std::size_t row, std::size_t) {
    return random.gaussian() * std::pow(10.0, 12 - real(row % 25));
  };
  const Value step = [](std::size_t row, std::size_t) { return row < depth / 4 ? 0.9 : -0.3; };
  const Value two_levels = [](std::size_t, std::size_t column) { return column < depth / 2 ? 0.1 : 0.3; };
  const Value against_those = [](std::size_t row, std::size_t) { return row < depth / 2 ? 0.9 : -0.3; };
  const std::vector<std::tuple<Value, Value, bool>> data{
      {constant, constant, false}, {positive, positive, false}, {by_column, positive, false},
      {by_column, by_row, false},  {constant, step, true},      {two_levels, against_those, true}};
  for (std::size_t kind = 0; kind < data.size(); ++kind) {
    const auto& [of_a, of_x, cancels] = data[kind];
    const Matrix a = matrix_of(Precision::float32, rows, depth, of_a);
    for (const std::size_t columns : {1U, 4U}) {
      const Matrix x = matrix_of(Precision::float32, depth, columns, of_x);
      for (const Arithmetic arithmetic : {Arithmetic::native, Arithmetic::extended}) {
        const Pipeline pipeline(a, x, {.k = 8, .r = 3}, 1, arithmetic);
        for (const unsigned holders : {everyone, ~0b1U, ~0b10101U}) {
          INFO("kind ", kind, ", ", columns, " columns, holders ", holders);
          const Excess excess = excess_of(pipeline, holders);
          CHECK(excess.over_possible <= 0.5);
          CHECK((cancels || excess.over_usual <= 0.5));
        }
      }
    }
  }
}

TEST_CASE("an error that the rounding of rebuilt rows might explain is mended if parity allows, and nobody is named") {
  Random random(10);
  const Pipeline pipeline(noise(random, Precision::float32, 8, 500'000), noise(random, Precision::float32, 500'000, 1),
                          {.k = 4, .r = 2}, 1, Arithmetic::extended);
  pipeline.add_error(1, 1.5e-6);
  Decoder decoder = pipeline.decoder();
  pipeline.deliver(decoder, ~1U);
  REQUIRE(decoder.excess().over_possible <= 1);
  REQUIRE(decoder.excess().over_usual > 1);
  decoder.begin_audit();
  pipeline.deliver(decoder, everyone);
  const Decoder::Verdict verdict = decoder.conclude_audit();
  CHECK(verdict.is_mended);
  CHECK(verdict.excess.over_usual < 0.1);
  CHECK_FALSE(verdict.faulty);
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
        CHECK(passes(decoder.excess()));
      }
    }
  }
}

TEST_CASE("the check sees an error of ten times its threshold, and not one of a tenth") {
  Random random(3);
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    const Matrix a = random_matrix(random, precision, 400, 100);
    const Matrix x = random_matrix(random, precision, 100, 2);
    // In float32, the columns of this product have a norm of about 1.1 when scaled, and their terms as much again.
    const double threshold =
        epsilon_of(precision) *
        (precision == Precision::float32 ? 256 * 2.2 : (64 + (8 * std::sqrt(100))) * std::sqrt(400));
    for (const double factor : {0.1, 10.0, std::numeric_limits<double>::quiet_NaN()}) {
      for (BlockId block = 0; block < 400; block = BlockId(block + 57)) {
        const Pipeline pipeline(a, x, {.k = 4, .r = 0}, 1);
        pipeline.add_error(block, factor * threshold);
        Decoder decoder = pipeline.decoder();
        pipeline.deliver(decoder, everyone);
        CHECK(passes(decoder.excess()) == (factor < 1));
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
      pipeline.add_error(pipeline.layout.block_at(2, SlotId(liar)), 1e-6);
      Decoder decoder = pipeline.decoder();
      pipeline.deliver(decoder, 1U << liar);
      pipeline.deliver(decoder, everyone);
      REQUIRE_FALSE(passes(decoder.excess()));
      decoder.begin_audit();
      pipeline.deliver(decoder, everyone);
      const Decoder::Verdict verdict = decoder.conclude_audit();
      CHECK(passes(verdict.excess));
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
    CHECK(verdict.excess.over_possible > 1);
    CHECK_FALSE(verdict.faulty);
  }
}

}  // namespace prorata
