#include "compute/kernels/simd/simd.hpp"

#include <doctest/doctest.h>

#include "compute/blocks/batch.hpp"
#include "compute/coding/packing.hpp"
#include "compute/kernels/moments.hpp"
#include "compute/kernels/storage.hpp"
#include "prorata/error.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/matrices.hpp"

namespace prorata {
namespace {

// A block of random entries, among which are the largest and smallest of the type.
struct Held {
  Held(Random& random, Storage storage, std::size_t rows, std::size_t depth)
      : format{storage, rows, depth, size_of(storage) <= 2 ? 16 : 0},
        bytes(Bytes::allocate(format.bytes())),
        values(allocate_matrix(Precision::float64, rows, depth)) {
    const double largest = std::array{1e30, 1e30, 65504.0, 128.0, 255.0, 32768.0}.at(static_cast<std::size_t>(storage));
    std::vector<double> entries(rows * depth);
    for (double& entry : entries)
      entry = random.chance(0.2) ? std::array{largest, -largest, 0.0, 0x1p-24}.at(random.below(4))
                                 : random.uniform(-largest, largest);
    store_as(storage, entries, 1, bytes.data());
    format.kind().expand(format, bytes, {{0, rows}, 0, depth}, values.elements<double>());
  }

  BlockFormat format;
  Bytes bytes;
  Matrix values;
};

using ThinKernel = decltype(&simd::thin_product);

// The kernel is given `at_once` columns of X at a time.
double error_of(ThinKernel kernel, Random& random, Storage storage, Precision precision, Precision sums,
                std::size_t rows, std::size_t depth, std::size_t columns, std::size_t at_once) {
  const Held a(random, storage, rows, depth);
  const Matrix x = test::random_matrix(random, precision, depth, columns);
  const Matrix c = test::constant_matrix(precision, rows, columns, std::numeric_limits<double>::quiet_NaN());
  const std::size_t stride = depth * size_of(storage);
  std::vector<RowRun> runs{{a.bytes.data(), divide_up(rows, 2), stride}};
  if (rows > 1) runs.push_back({a.bytes.data() + (runs.front().rows * stride), rows / 2, stride});
  for (const auto [first, count] : split({0, columns}, at_once)) {
    const std::size_t skipped = first * size_of(precision);
    kernel({storage, runs, depth, std::ldexp(1.0, -a.format.shift)}, precision, sums,
           {x.elements<std::byte>() + skipped, depth, count, columns},
           {c.elements<std::byte>() + skipped, rows, count, columns});
  }
  return test::scaled_error(c, a.values.view(), x.view());
}

void for_each_kernel(const std::function<void(Storage, Precision)>& action) {
  std::size_t targets = 0;
  simd::for_each_target([&] {
    ++targets;
    for (const Storage storage : all_storages) {
      for (const Precision precision : {Precision::float64, Precision::float32}) {
        INFO(simd_target_name(), ": ", std::string(name_of(storage)), " in ", std::string(name_of(precision)));
        action(storage, precision);
      }
    }
  });
  CHECK(targets >= 1);
}

using NoteShape = std::function<void(std::size_t rows, std::size_t depth, std::size_t columns)>;

// Checks the kernel in every combination of types, on the shapes that `list` notes.
void check_shapes(ThinKernel kernel, std::size_t at_once, Random& random,
                  const std::function<void(std::size_t lanes, const NoteShape&)>& list) {
  for_each_kernel([&](Storage storage, Precision precision) {
    for (const Precision sums : {Precision::float64, Precision::float32}) {
      if (size_of(sums) < std::max(size_of(precision), size_of(storage))) continue;
      double worst = 0;
      list(simd::lanes(sums), [&](std::size_t rows, std::size_t depth, std::size_t columns) {
        worst = std::max(worst, error_of(kernel, random, storage, precision, sums, rows, depth, columns, at_once));
      });
      CHECK(worst <= (sums == precision ? 4 : 0.5));
    }
  });
}

}  // namespace

TEST_CASE("the wide kernel is right for all remainders of rows, columns and depth, in any number of pieces") {
  Random random(3);
  for_each_kernel([&](Storage storage, Precision precision) {
    double worst = 0;
    const auto note = [&](std::size_t rows, std::size_t depth, std::size_t columns, std::size_t threads) {
      const Held a(random, storage, rows, depth);
      const Matrix x = test::random_matrix(random, precision, depth, columns);
      const Strips strips{depth, columns * size_of(precision)};
      const Batch batch{
          .blocks = {a.bytes},
          .format = a.format,
          .x = allocate_matrix(precision, depth, columns),
          .result = test::constant_matrix(precision, rows, columns, std::numeric_limits<double>::quiet_NaN()),
          .x_strips = strips};
      for (const auto [offset, size] : split({0, bytes_of(x).size()}, 1000))
        strips.pack(bytes_of(x).span().subspan(offset, size), offset, batch.x.elements<std::byte>());
      for (const Rectangle& piece : split_batch(batch, threads)) multiply(batch, piece);
      worst = std::max(worst, test::scaled_error(batch.result, a.values.view(), x.view()));
    };
    for (std::size_t columns = 64; columns <= 128; columns += 7) note(1 + (columns % 13), 20, columns, 1);
    note(7, Strips::slab_rows + 1, 1100, 3);
    note(13, (2 * float32_run) + 5, 65, 2);
    note(1543, 17, 70, 1);
    CHECK(worst <= 8);
  });
}

TEST_CASE("any range of an X in strips reads back as it was written") {
  Random random(4);
  const Bytes plain = bytes_of(test::random_matrix(random, Precision::float32, 401, 150));
  const Strips strips{401, 150 * sizeof(float)};
  const Bytes packed = Bytes::allocate(plain.size());
  strips.pack(plain.span(), 0, packed.data());
  CHECK(packed.text() != plain.text());
  for (const auto [offset, size] : split({0, plain.size()}, 777)) {
    const Bytes back = Bytes::allocate(size);
    strips.unpack(packed.data(), offset, back.span());
    REQUIRE(back.text() == plain.slice(offset, size).text());
  }
}

TEST_CASE("every transposed kernel is right for all remainders of rows, columns and depth") {
  Random random(2);
  for_each_kernel([&](Storage storage, Precision precision) {
    double worst = 0;
    const auto note = [&](std::size_t rows, std::size_t depth, std::size_t columns) {
      const Held a(random, storage, rows, depth);
      const Matrix y = test::random_matrix(random, precision, rows, columns);
      const Matrix sums = zero_matrix(Precision::float64, depth, columns);
      multiply(Batch{.blocks = {a.bytes}, .format = a.format, .x = y, .result = sums, .is_transposed = true});
      worst = std::max(worst, test::transposed_error(sums, a.values.view(), y.view()) * epsilon_of(Precision::float64) /
                                  epsilon_of(precision));
    };
    for (std::size_t rows = 1; rows <= 19; ++rows) note(rows, 37, 3);
    for (std::size_t depth = 1; depth <= 70; ++depth) note(5, depth, 1 + (depth % 9));
    for (std::size_t columns = 1; columns <= 70; columns += 1 + (columns / 16)) note(9, 65, columns);
    note(float32_run + 3, 17, 2);
    CHECK(worst <= 4);
  });
}

TEST_CASE("every target measures rows and adds them up into parity, for all remainders of their length") {
  Random random(3);
  for_each_kernel([&](Storage storage, Precision precision) {
    if (storage == Storage::int16) return;
    for (std::size_t count = simd::lanes(Precision::float32); count < 100; count += 3) {
      const Held a(random, storage, 2, count);
      const auto at = [&](std::size_t row, std::size_t i) {
        return std::ldexp(element_at(a.values.view(), row, i), a.format.shift);
      };
      std::vector<double> expected(count);
      double square = 0;
      for (std::size_t i = 0; i < count; ++i) {
        expected[i] = (3 * at(0, i)) - (64 * at(1, i));
        square += at(0, i) * at(0, i);
      }
      CHECK(simd::measure(storage, a.bytes.data(), count).square == doctest::Approx(square).epsilon(1e-14));

      const Storage wide = parity_storage(storage, precision);
      const std::array<simd::Addend, 2> addends{
          {{a.bytes.data(), 3}, {a.bytes.data() + (count * size_of(storage)), -64}}};
      std::vector<double> parity(count);
      simd::combine(storage, addends, count, wide, parity.data());
      round_to(wide, expected);
      const MatrixView found = row_major(parity.data(), wide, 1, count);
      for (std::size_t i = 0; i < count; ++i)
        CHECK(element_at(found, 0, i) == doctest::Approx(expected[i]).epsilon(1e-13));
    }
  });
}

TEST_CASE("every target finds the moments of columns and of rows, for all remainders of their length") {
  Random random(1);
  for_each_kernel([&](Storage storage, Precision /*precision*/) {
    for (const auto& [rows, depth] : {std::pair<std::size_t, std::size_t>{1, 1}, {3, 17}, {600, 35}, {19, 600}}) {
      const Held a(random, storage, rows, depth);
      const RowRun run{a.bytes.data(), rows, depth * size_of(storage)};
      for (const Lines lines : {Lines::columns, Lines::rows}) {
        const std::vector<Moments> found = moments_of(lines, storage, run, depth);
        const MatrixView held = row_major(a.bytes.data(), storage, rows, depth);
        CHECK(test::moments_error(found, lines == Lines::columns ? held : held.transposed()) < 1e-12);
      }
    }
  });
}

TEST_CASE("every thin kernel is right for all remainders of rows, columns and depth") {
  Random random(1);
  check_shapes(simd::thin_product, 17, random, [](std::size_t lanes, const NoteShape& note) {
    for (std::size_t depth = lanes; depth <= 2 * lanes; ++depth) {
      for (std::size_t columns = 1; columns <= 17; ++columns) note(1 + ((depth + columns) % 4), depth, columns);
    }
    for (const std::size_t more : {0U, 1U, 21U}) note(4, (256 * lanes) + more, 5);  // around the end of a run of terms
    note(1540, lanes + 1, 2);                                                       // and of a group of rows
  });
}

TEST_CASE("every vector kernel is right for all remainders of rows and depth, and for a column of a wider X") {
  Random random(5);
  check_shapes(simd::vector_product, 1, random, [](std::size_t lanes, const NoteShape& note) {
    for (std::size_t depth = lanes; depth <= 2 * lanes; ++depth) {
      for (std::size_t rows = 1; rows <= 9; ++rows) note(rows, depth, 1 + (rows % 2));
    }
    for (const std::size_t more : {0U, 1U, 21U}) {
      note(5, (256 * lanes) + more, 1);  // around the end of a run of terms
      note(2, 32768 + more, 1);          // and of a slab of x
    }
    note(4099, lanes + 1, 1);  // more rows than the bands take at once
  });
}

TEST_CASE("a batch of any storage type gives the right product, whichever kernel its shape calls for") {
  Random random(2);
  for_each_kernel([&](Storage storage, Precision precision) {
    for (const auto [rows, depth, columns] : std::array<std::array<std::size_t, 3>, 5>{
             {{9, 3, 1}, {200, 17, 3}, {5, 300, 7}, {3, 2100, 1}, {2, 2100, 50}}}) {
      const Held a(random, storage, rows, depth);
      const Batch batch{.blocks = {a.bytes},
                        .format = a.format,
                        .x = test::random_matrix(random, precision, depth, columns),
                        .result = test::constant_matrix(precision, rows, columns, 7)};
      for (const Rectangle& piece : split_batch(batch, columns == 50 ? 1 : 2)) multiply(batch, piece);
      CHECK(test::scaled_error(batch.result, a.values.view(), batch.x.view()) <= 8);
    }
  });
}

TEST_CASE("float16 is rounded once, to the nearest and to even") {
  std::array values{1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-40, 1 + 0x3p-11, 65519.9, 65520.0, 0x1p-25, -0x3p-25, 0.1};
  round_to(Storage::float16, values);
  CHECK(values == std::array{1.0, 1 + 0x1p-10, 1 + 0x1p-9, 65504.0, infinity, 0.0, -0x1p-23, 0.0999755859375});
}

TEST_CASE("rounding names the first entry that a type cannot hold, and the largest change") {
  const auto refusal = [](Storage storage, double value) {
    std::array values{1.0, value, value};
    return test::message_of<InputError>([&] { Rounding(storage).apply(4, values); });
  };
  test::check_mentions(refusal(Storage::int8, 128), {"int8", "row 5, column 2", "128"});
  test::check_mentions(refusal(Storage::uint8, -1), {"0 to 255", "-1"});
  test::check_mentions(refusal(Storage::int8, 0.5), {"0.5"});
  test::check_mentions(refusal(Storage::int8, std::numeric_limits<double>::quiet_NaN()), {"nan"});
  test::check_mentions(refusal(Storage::float16, 7e4), {"65504", "70000"});
  test::check_mentions(refusal(Storage::float32, 1e39), {"float32"});
  Rounding rounding(Storage::float16);
  std::array values{0.5, infinity, 2049.0, 0.1};
  rounding.apply(0, values);
  test::check_mentions(rounding.warning().value_or(""), {"by up to 1 ", "row 1, column 3"});
}

}  // namespace prorata
