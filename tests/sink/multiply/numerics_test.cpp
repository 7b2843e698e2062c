// What the sink does about rounding, wrong numbers and overflow in float32, on a simulated cluster.

#include <algorithm>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/multiply/one_shot.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/read/get.hpp"
#include "sink/store/put.hpp"
#include "sink/summa/summa.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/stage.hpp"

namespace prorata {
namespace {

using test::constant_matrix;
using test::matrix_of;
using test::scaled_error;

constexpr Precision single = Precision::float32;

class Cluster : public test::Stage {
 public:
  explicit Cluster(std::size_t tolerate = 1) : Stage(std::vector<double>(4, 1e8)), sink_(add_sink(tolerate)) {
    on_step = [this](std::size_t /*agent*/, const Agent::Effects& effects) {
      if (effects.compute && effects.compute->arithmetic == Arithmetic::extended) ++extended_batches;
    };
    for (sim::Machine& machine : machines) machine.memory = 1024 * mebibyte;
    up();
  }

  std::shared_ptr<Stored> stored(const std::string& name, const Matrix& matrix) {
    return call(sink_, [&](Session& session) { return put(session, name, matrix.view(), {}); });
  }
  Product times(const Matrix& a, const Matrix& x) {
    return call(sink_, [&](Session& session) { return multiply(session, a.view(), x.view()); });
  }
  Product times(Stored& a, const Matrix& x) {
    return call(sink_, [&](Session& session) { return multiply(session, a, x.view()); });
  }
  NewMatrix times(Stored& a, Stored& b) {
    return call(sink_, [&, name = std::string("C")](Session& session) { return multiply(session, {a}, {b}, name); });
  }
  Product fetched(Stored& matrix) {
    return call(sink_, [&](Session& session) { return get(session, matrix); });
  }
  Matrix noise(std::size_t rows, std::size_t columns) {
    return matrix_of(single, rows, columns, [&](std::size_t, std::size_t) { return random_.uniform(-1, 1); });
  }
  void zero_results_of(std::size_t liar) {
    on_batch = [liar](std::size_t index, const Batch& batch) {
      if (index == liar) std::ranges::fill(bytes_of(batch.result).span(), std::byte{0});
    };
  }

  std::size_t extended_batches = 0;

 private:
  Random random_{1};
  std::size_t sink_;
};

}  // namespace

TEST_CASE("an agent that returns zeros for long float32 rows is named, or without parity ends the product") {
  Cluster cluster;
  const Matrix a = cluster.noise(12, 300'000);
  const Matrix x = cluster.noise(300'000, 1);
  const std::shared_ptr<Stored> held = cluster.stored("A", a);
  CHECK(cluster.times(*held, x).report.warnings.empty());
  CHECK(cluster.extended_batches == 0);

  cluster.zero_results_of(1);
  for (const Product& product : {cluster.times(*held, x), cluster.times(a, x)}) {
    CHECK(scaled_error(product.matrix, a.view(), x.view()) <= 1);
    CHECK(product.report.faulty == std::vector<std::string>{"n1"});
  }
  Cluster bare(0);
  bare.zero_results_of(1);
  test::check_mentions(test::message_of<ClusterError>([&] { bare.times(a, x); }), {"failed its check"});
}

TEST_CASE("an error that float32 rounding might explain is found by computing the product again in float64") {
  Cluster cluster;
  const Matrix a = cluster.noise(12, 300'000);
  const Matrix x = cluster.noise(300'000, 1);
  const std::shared_ptr<Stored> held = cluster.stored("A", a);
  cluster.on_batch = [](std::size_t index, const Batch& batch) {
    if (index == 2) batch.result.elements<float>()[0] += 5e-5F;
  };
  for (const bool is_stored : {true, false}) {
    cluster.extended_batches = 0;
    const Product product = is_stored ? cluster.times(*held, x) : cluster.times(a, x);
    CHECK(cluster.extended_batches > 0);
    CHECK(scaled_error(product.matrix, a.view(), x.view()) <= 1);
    CHECK(product.report.faulty == std::vector<std::string>{"n2"});
  }
}

TEST_CASE("terms that cancel after rounding the same way give a right product and no warning, with parity or without") {
  constexpr std::size_t depth = 200'000;
  const Matrix a = constant_matrix(single, 12, depth, 0.1);
  const Matrix x =
      matrix_of(single, depth, 3, [](std::size_t row, std::size_t) { return row < depth / 4 ? 0.9 : -0.3; });
  for (const std::size_t tolerate : {0U, 1U}) {
    Cluster cluster(tolerate);
    const std::shared_ptr<Stored> held = cluster.stored("A", a);
    for (const Product& product : {cluster.times(*held, x), cluster.times(a, x)}) {
      CHECK(scaled_error(product.matrix, a.view(), x.view()) <= 4);
      CHECK(product.report.warnings.empty());
    }
  }
}

TEST_CASE("zeros in a long float32 product of two stored matrices are caught, and constant operands are not accused") {
  constexpr std::size_t depth = 1'000'000;
  Cluster cluster;
  const Matrix a = cluster.noise(6, depth);
  const Matrix b = cluster.noise(depth, 3);
  const std::shared_ptr<Stored> left = cluster.stored("A", a);
  const std::shared_ptr<Stored> right = cluster.stored("B", b);
  cluster.on_batch = [](std::size_t index, const Batch& batch) {
    if (index == 1 && batch.panel) std::ranges::fill(bytes_of(batch.result).span(), std::byte{0});
  };
  const NewMatrix made = cluster.times(*left, *right);
  CHECK(made.report.faulty == std::vector<std::string>{"n1"});
  CHECK(test::error_beside_all_of_b(cluster.fetched(*made.stored).matrix, a.view(), b.view()) <= 1);

  cluster.on_batch = nullptr;
  const Matrix flat = constant_matrix(single, 6, depth, 0.1);
  for (const double last : {0.9, -0.3}) {
    const Matrix steps =
        matrix_of(single, depth, 3, [&](std::size_t row, std::size_t) { return row < depth / 4 ? 0.9 : last; });
    const NewMatrix honest = cluster.times(*cluster.stored("A", flat), *cluster.stored("B", steps));
    CHECK(honest.report.faulty.empty());
    CHECK(test::error_beside_all_of_b(cluster.fetched(*honest.stored).matrix, flat.view(), steps.view()) <= 128);
  }
}

TEST_CASE("every kind of product says so when it overflows, and only then") {
  for (const auto& [precision, huge] : {std::pair(single, 1e20), std::pair(Precision::float64, 1e155)}) {
    Cluster cluster;
    const Matrix a =
        matrix_of(precision, 6, 4, [top = huge](std::size_t row, std::size_t) { return row < 2 ? top : 1; });
    const Matrix x = constant_matrix(precision, 4, 3, huge);
    const std::shared_ptr<Stored> left = cluster.stored("A", a);
    const NewMatrix made = cluster.times(*left, *cluster.stored("B", x));
    test::check_mentions(join(made.report.warnings), {"overflows", name_of(precision), "2 rows"});
    for (const Product& product : {cluster.times(a, x), cluster.times(*left, x), cluster.fetched(*made.stored)}) {
      test::check_mentions(join(product.report.warnings), {"overflows", name_of(precision), "6 of its entries"});
      CHECK(element_at(product.matrix.view(), 1, 2) == infinity);
      CHECK(element_at(product.matrix.view(), 2, 0) == doctest::Approx(4 * huge));
    }

    const Matrix smaller = constant_matrix(precision, 4, 3, huge / 1e4);
    CHECK(cluster.times(*left, smaller).report.warnings.empty());
    CHECK(cluster.times(*left, *cluster.stored("B", smaller)).report.warnings.empty());
  }
}

}  // namespace prorata
