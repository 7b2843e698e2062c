#include <doctest/doctest.h>

#include "prorata/error.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/summa/summa.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/lab.hpp"

namespace prorata::test {
namespace {

class NarrowLab : public Lab {
 public:
  explicit NarrowLab(std::size_t tolerate = 1) : Lab(std::vector<double>(8, 1), tolerate) {
    for (sim::Machine& machine : machines) machine.speed = machine.believed_speed = 1e8;
    up();
  }

  std::shared_ptr<Stored> put_as(const Matrix& matrix, Storage storage, Precision dtype,
                                 const std::string& name = "A") {
    return call(sink, [&](Session& session) {
      return put(session, name, matrix.view(), {.dtype = dtype, .storage = storage});
    });
  }
  std::shared_ptr<Stored> reopened() {
    return call(sink, [](Session& session) { return open(session, "A"); });
  }
  Product fetched(Stored& held) {
    return call(sink, [&](Session& session) { return get(session, held); });
  }
  Product times(Stored& held, const Matrix& by) {
    return call(sink, [&](Session& session) { return multiply(session, held, by.view()); });
  }
};

bool has_same_values(const Matrix& left, const Matrix& right) {
  for (std::size_t i = 0; i < left.rows * left.columns; ++i) {
    if (element_at(left.view(), i / left.columns, i % left.columns) !=
        element_at(right.view(), i / left.columns, i % left.columns))
      return false;
  }
  return true;
}

}  // namespace

TEST_CASE("every storage type multiplies, is checked, and multiplies a stored matrix, with agents lost") {
  for (const Storage storage : {Storage::float64, Storage::float32, Storage::float16, Storage::int8, Storage::uint8}) {
    for (const Precision dtype : {Precision::float64, Precision::float32}) {
      INFO(std::string(name_of(storage)), " in ", std::string(name_of(dtype)));
      NarrowLab lab(2);
      const Matrix a = random_entries(lab.random, storage, Precision::float64, 401, 131);
      const Matrix b = random_entries(lab.random, Storage::int8, Precision::float64, 131, 9);
      const Matrix x = random_matrix(lab.random, dtype, 131, 3);
      const std::shared_ptr<Stored> held = lab.put_as(a, storage, dtype);
      const std::shared_ptr<Stored> right = lab.put_as(b, Storage::int8, dtype, "B");
      CHECK(held->info.storage == storage);
      CHECK(scaled_error(lab.times(*held, x).matrix, a.view(), x.view()) <= 256);

      lab.make_liar(3);
      CHECK(lab.times(*held, x).report.faulty == std::vector<std::string>{"n3"});
      lab.on_batch = {};
      lab.crash(0);
      const NewMatrix c =
          lab.call(lab.sink, [&](Session& session) { return multiply(session, {*held}, {*right}, "C"); });
      CHECK(error_beside_all_of_b(lab.fetched(*c.stored).matrix, a.view(), b.view()) <= 256);
      lab.crash(5);
      const Product product = lab.times(*lab.reopened(), x);
      CHECK(product.report.rows_rebuilt > 0);
      CHECK(product.matrix.precision == dtype);
      CHECK(scaled_error(product.matrix, a.view(), x.view()) <= 256);
      if (is_integer(storage)) CHECK(has_same_values(lab.fetched(*held).matrix, a));
    }
  }
}

TEST_CASE("an integer matrix comes back bit for bit after 50 rounds of loss and repair") {
  NarrowLab lab(3);
  const Matrix a = matrix_of(Precision::float64, 300, 7, [&](std::size_t, std::size_t) {
    return std::array{0.0, 1.0, 255.0}.at(lab.random.below(3));
  });
  lab.put_as(a, Storage::uint8, Precision::float32);
  for (std::size_t round = 0; round < 50; ++round) {
    for (std::size_t lost = 0; lost <= round % 3; ++lost) lab.start((round + (3 * lost)) % 8);  // with empty memory
    REQUIRE(lab.settles(lab.everyone_but(), 2min));
    REQUIRE(lab.call(lab.sink, [](Session& session) { return rebalance(session, "A", 3); }).blocks_moved > 0);
  }
  const Product copy = lab.fetched(*lab.reopened());
  CHECK(has_same_values(copy.matrix, a));
  CHECK(copy.report.warnings.empty());
  CHECK_FALSE(lab.listed().rebuilt);
}

TEST_CASE("`bytes` is what the agents hold, and parity is used only where it is smaller than copies") {
  NarrowLab lab;
  const Matrix a = random_entries(lab.random, Storage::int8, Precision::float64, 2688, 200);
  const double entries = real(a.rows * a.columns);
  const std::size_t as_int8 = lab.put_as(a, Storage::int8, Precision::float64)->info.bytes;
  lab.run_for(1s);
  CHECK(as_int8 == lab.memory_used());
  CHECK(real(as_int8) <= 1.4 * entries);
  lab.crash(0);
  lab.crash(1);
  lab.crash(2);
  lab.crash(3);
  REQUIRE(lab.settles({4, 5, 6, 7}, 20s));
  const std::shared_ptr<Stored> copied = lab.put_as(a, Storage::float16, Precision::float64);
  CHECK(copied->front().parts.at(0).code.k == 1);
  CHECK(copied->info.bytes == (4 * a.rows * a.columns) + (4 * copied->front().parts.at(0).manifest_bytes));
}

TEST_CASE("float16 keeps entries that are not finite, and tiny ones in a row whose norm is beyond its range") {
  NarrowLab lab;
  const Matrix a = random_entries(lab.random, Storage::float16, Precision::float64, 100, 40);
  for (std::size_t column = 0; column < 39; ++column) set_element(a, 2, column, 65504);
  set_element(a, 2, 39, 0x3p-24);
  set_element(a, 5, 1, -infinity);
  const Matrix x = random_matrix(lab.random, Precision::float64, 40, 2);
  for (std::size_t row = 0; row < 39; ++row) set_element(x, row, 1, row == 1 ? 1e-20 : 0);
  lab.put_as(a, Storage::float16, Precision::float64);
  const std::shared_ptr<Stored> held = lab.reopened();
  CHECK(has_same_values(lab.fetched(*held).matrix, a));
  CHECK(scaled_error(lab.times(*held, x).matrix, a.view(), x.view()) <= 256);
}

TEST_CASE("an entry that the storage cannot hold is refused before anything is replaced") {
  NarrowLab lab;
  lab.put_a();
  check_mentions(message_of<InputError>([&] { lab.put_as(lab.a, Storage::int8, Precision::float64); }),
                 {"row 1, column 1"});
  CHECK(lab.reopened()->front() == lab.stored->front());
  check_mentions(lab.put_as(lab.a, Storage::float16, Precision::float64)->warnings.at(0), {"rounding to float16"});
}

TEST_CASE("the manifest of a short, wide matrix stays small, and its products are still checked") {
  for (const Storage storage : {Storage::float32, Storage::int8}) {
    NarrowLab lab(2);
    const Matrix a = random_entries(lab.random, storage, Precision::float64, 12, 5000);
    const Matrix x = random_matrix(lab.random, Precision::float32, 5000, 2);
    CHECK(lab.put_as(a, storage, Precision::float32)->front().parts.at(0).manifest_bytes < 300);
    lab.crash(1);
    REQUIRE(lab.settles(lab.everyone_but({1}), 20s));
    CHECK(scaled_error(lab.times(*lab.reopened(), x).matrix, a.view(), x.view()) <= 256);
    lab.call(lab.sink, [](Session& session) { return rebalance(session, "A", 2); });
    lab.make_liar(2);
    const Product product = lab.times(*lab.reopened(), x);
    CHECK(scaled_error(product.matrix, a.view(), x.view()) <= 256);
    CHECK(product.report.faulty == std::vector<std::string>{"n2"});
  }
}

TEST_CASE("a block that has changed in memory does not get into the checksums of a short, wide matrix") {
  NarrowLab lab;
  const Matrix a = random_entries(lab.random, Storage::int8, Precision::float64, 12, 5000);
  const Stamp part = lab.put_as(a, Storage::int8, Precision::float64)->front().parts.at(0).id;
  const std::shared_ptr<Shard> shard = lab.agent(2)->store().shard(part);
  shard->block(shard->blocks().at(0)).span()[77] ^= std::byte{1};
  CHECK(has_same_values(lab.fetched(*lab.reopened()).matrix, a));
}

TEST_CASE("a large manifest is kept by r + 1 holders, and any r may be lost") {
  NarrowLab lab;
  const Matrix a = random_matrix(lab.random, Precision::float32, 70'000, 1);
  const Matrix x = random_matrix(lab.random, Precision::float32, 1, 1);
  const Part part = lab.put_as(a, Storage::float32, Precision::float32)->front().parts.at(0);
  REQUIRE(part.manifest_holders.size() == 2);
  lab.crash(std::stoul(part.manifest_holders.front().substr(1)));
  CHECK(scaled_error(lab.times(*lab.reopened(), x).matrix, a.view(), x.view()) <= 256);
  CHECK(lab.listed().can_lose == 0);
}

TEST_CASE("a one-shot product sends narrow entries as they are") {
  NarrowLab lab;
  const Matrix a = random_entries(lab.random, Storage::int8, Precision::float64, 800, 200);
  const Matrix x = random_matrix(lab.random, Precision::float64, 200, 1);
  std::size_t sent = 0;
  lab.on_send = [&](std::size_t, std::size_t, const Message& message) {
    sent += std::holds_alternative<Pieces>(message.body) ? message.payload.size() : 0;
  };
  const Product product =
      lab.call(lab.sink, [&](Session& session) { return multiply(session, view_as(a, Storage::int8), x.view()); });
  CHECK(scaled_error(product.matrix, a.view(), x.view()) <= 256);
  CHECK(sent <= 800 * 200 * 3 / 2);
}

}  // namespace prorata::test
