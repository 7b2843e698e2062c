#include <doctest/doctest.h>

#include "prorata/error.hpp"
#include "sink/summa/summa.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/quick_lab.hpp"

namespace prorata::test {
namespace {

// The transposed product of a Lab's stored matrix takes one second too.
class TransposedLab : public Lab {
 public:
  explicit TransposedLab(std::size_t tolerate = 1) : Lab(std::vector<double>(8, 1), tolerate) {
    put_a();
    seconds();
  }

  double seconds() {
    const Duration started = now();
    const Product product =
        call(sink, [&](Session& session) { return multiply(session, *stored, y_.view(), Form::transposed); });
    CHECK(transposed_error(product.matrix, a.view(), y_.view()) <= 4);
    report = product.report;
    return to_seconds(now() - started);
  }

  Report report;

 private:
  Matrix y_ = random_matrix(random, Precision::float64, rows, 1);
};

Matrix complex_matrix(Random& random, std::size_t rows, std::size_t columns) {
  Matrix matrix = random_matrix(random, Precision::float64, rows, 2 * columns);
  matrix.columns = columns;
  matrix.is_complex = true;
  return matrix;
}

std::complex<double> complex_at(const MatrixView& matrix, std::size_t row, std::size_t column) {
  if (!matrix.is_complex) return element_at(matrix, row, column);
  return {element_at(parts_of(matrix, false), row, column), element_at(parts_of(matrix, true), row, column)};
}

double complex_error(const Matrix& product, const MatrixView& a, const MatrixView& x, bool is_conjugated = false) {
  double worst = product.rows == a.rows && product.columns == x.columns ? 0 : infinity;
  for (std::size_t i = 0; i < a.rows * x.columns && worst < infinity; ++i) {
    std::complex<double> sum;
    for (std::size_t k = 0; k < a.columns; ++k) {
      const std::complex<double> left = complex_at(a, i / x.columns, k);
      sum += (is_conjugated ? std::conj(left) : left) * complex_at(x, k, i % x.columns);
    }
    worst = std::max(worst, std::abs(sum - complex_at(product.view(), i / x.columns, i % x.columns)));
  }
  return worst;
}

}  // namespace

TEST_CASE("a transposed product takes as long as a forward one, and uses no parity while all is well") {
  TransposedLab lab;
  CHECK(lab.seconds() < 1.1);
  CHECK(lab.report.rows_rebuilt == 0);
}

TEST_CASE("only the first transposed product after a fault pays for a second round, and none waits for a time-out") {
  for (const std::string_view fault : {"frozen", "killed", "slow"}) {
    INFO(fault);
    TransposedLab lab;
    if (fault == "frozen") lab.set_paused(3, true);
    if (fault == "killed") lab.crash(3);
    if (fault == "slow") lab.machines[3].speed /= 10;
    CHECK(lab.seconds() < 2.9);
    CHECK(lab.report.rows_rebuilt > 0);
    for (int product = 0; product < 3; ++product) CHECK(lab.seconds() < 1.6);  // while a straggler's pace is learnt
    for (int product = 0; product < 8; ++product) CHECK(lab.seconds() < 1.3);
  }
}

TEST_CASE("a holder that wakes up gets its transposed work back") {
  TransposedLab lab;
  lab.set_paused(3, true);
  for (int product = 0; product < 6; ++product) lab.seconds();
  lab.set_paused(3, false);
  for (int product = 0; product < 20; ++product) lab.seconds();
  CHECK(lab.report.agents[3].rows_computed > Lab::rows / 10);
}

TEST_CASE("a wrong partial sum is replaced and its holder named, also beside a dead one") {
  TransposedLab lab(2);
  lab.crash(6);
  lab.make_liar(2);
  lab.seconds();
  CHECK(lab.report.faulty == std::vector{sim::World::name_of(2)});
}

TEST_CASE("a transposed product that has lost too many holders names them") {
  TransposedLab lab;
  lab.crash(1);
  lab.make_liar(2);
  check_mentions(message_of<ClusterError>([&] { lab.seconds(); }), {"wrong numbers", "n1 at", "n2 at"});
}

TEST_CASE("a partial sum of zeros is caught in float32, however many rows it has") {
  QuickLab lab;
  lab.sink = lab.add_sink(1);
  const Matrix a = random_matrix(lab.random, Precision::float32, 400'000, 4);
  const Matrix y = random_matrix(lab.random, Precision::float32, a.rows, 1);
  lab.stream(pieces_of(a.view(), a.rows));
  lab.on_batch = [](std::size_t agent, const Batch& batch) {
    if (agent == 1 && batch.is_transposed) std::ranges::fill(bytes_of(batch.result).span(), std::byte{0});
  };
  const Product product = lab.times(y, Form::transposed);
  CHECK(product.report.faulty == std::vector{sim::World::name_of(1)});
  CHECK(transposed_error(product.matrix, a.view(), y.view()) <= 0.01);
}

TEST_CASE("constant, all-positive and badly scaled data raise no false alarm in a transposed product") {
  QuickLab lab(6, 2);
  lab.sink = lab.add_sink(2);
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    const auto positive = [&](std::size_t /*row*/, std::size_t /*column*/) { return lab.random.uniform(1, 2); };
    for (const Matrix& a : {constant_matrix(precision, 30'000, 20, 0.1), matrix_of(precision, 30'000, 20, positive),
                            random_matrix(lab.random, precision, 30'000, 20, 12)}) {
      lab.stream(pieces_of(a.view(), a.rows));
      const Matrix y = constant_matrix(precision, a.rows, 2, 0.3);
      for (const bool is_frozen : {false, true}) {
        lab.set_paused(0, is_frozen);
        const Product product = lab.times(y, Form::transposed);
        CHECK(product.report.faulty.empty());
        CHECK(transposed_error(product.matrix, a.view(), y.view()) <= 64);
      }
      lab.set_paused(0, false);
      REQUIRE(lab.settles(lab.everyone_but()));
    }
  }
}

TEST_CASE("entries that are not finite, in A or in Y, give what plain loops give") {
  QuickLab lab;
  const Matrix a = random_matrix(lab.random, Precision::float64, 90, 7);
  const Matrix y = random_matrix(lab.random, Precision::float64, 90, 4);
  set_element(a, 5, 1, infinity);
  set_element(a, 80, 2, std::numeric_limits<double>::quiet_NaN());
  set_element(a, 70, 3, 0);
  set_element(y, 5, 0, 0);
  set_element(y, 70, 1, -infinity);
  set_element(y, 3, 2, std::numeric_limits<double>::quiet_NaN());
  lab.stream(rows_of(a, {0, 60}).view());
  lab.grow(rows_of(a, {60, 30}).view());
  CHECK(transposed_error(lab.times(y, Form::transposed).matrix, a.view(), y.view()) <= 4);
  lab.crash(2);
  CHECK(transposed_error(lab.times(y, Form::transposed).matrix, a.view(), y.view()) <= 4);
}

TEST_CASE("a Y that is too wide for the holders goes in panels") {
  QuickLab lab(3, 1, 400 * kibibyte);
  const Matrix a = random_matrix(lab.random, Precision::float64, 300, 40);
  const Matrix y = random_matrix(lab.random, Precision::float64, 300, 700);
  lab.stream(a.view());
  CHECK(transposed_error(lab.times(y, Form::transposed).matrix, a.view(), y.view()) <= 4);
}

TEST_CASE("the Gram matrix of a tall matrix reads it twice and sends it once, and is right beside a wrong block") {
  QuickLab lab;
  const Matrix a = random_matrix(lab.random, Precision::float64, 3000, 20);
  lab.stream(a.view());
  const std::shared_ptr<Stored> tall = lab.stored;
  const auto gram = [&] {
    const NewMatrix made =
        lab.call(lab.sink, [&](Session& session) { return multiply(session, {*tall, true}, {*tall}, "C"); });
    lab.stored = made.stored;
    CHECK(error_beside_all_of_b(lab.fetched().matrix, a.view().transposed(), a.view()) <= 4);
    return made.report;
  };
  CHECK(lab.traffic_of(gram) < 5 * bytes_of(a).size());
  Shard& shard = *lab.agent(3)->store().shard(tall->front().parts.at(0).id);
  *shard.block(shard.blocks().front()).as<double>() += 0.5;
  shard.take_hash(shard.blocks().front());
  CHECK(gram().faulty == std::vector{sim::World::name_of(3)});
}

TEST_CASE("real and complex matrices multiply real and complex operands in every form, along either axis") {
  QuickLab lab;
  for (int variant = 0; variant < 8; ++variant) {
    INFO(variant);
    const auto make = [&](bool is_complex, std::size_t rows, std::size_t columns) {
      return is_complex ? complex_matrix(lab.random, rows, columns)
                        : random_matrix(lab.random, Precision::float64, rows, columns);
    };
    const Matrix a = make(variant % 2 == 1, 70, 23);
    const Matrix x = make(variant % 4 >= 2, 23, 3);
    const Matrix y = make(variant % 4 >= 2, 70, 2);
    lab.stream(a.view(), {.axis = variant / 4});
    CHECK(lab.holds(a));
    CHECK(complex_error(lab.times(x).matrix, a.view(), x.view()) < 1e-12);
    CHECK(complex_error(lab.times(y, Form::transposed).matrix, a.view().transposed(), y.view()) < 1e-12);
    CHECK(complex_error(lab.times(y, Form::adjoint).matrix, a.view().transposed(), y.view(), true) < 1e-12);
    const Product at_hand =
        lab.call(lab.sink, [&](Session& session) { return multiply(session, a.view().transposed(), y.view()); });
    CHECK(complex_error(at_hand.matrix, a.view().transposed(), y.view()) < 1e-12);

    const auto right = lab.call(lab.sink, [&](Session& session) { return put(session, "Y", y.view(), {}); });
    const NewMatrix made = lab.call(
        lab.sink, [&](Session& session) { return multiply(session, {*lab.stored, true, true}, {*right}, "C"); });
    lab.stored = made.stored;
    CHECK(complex_error(lab.fetched().matrix, a.view().transposed(), y.view(), true) < 1e-12);
  }
}

TEST_CASE("a transposed product falls back on a holder that only seemed lost, when another really is") {
  Lab lab({1, 1, 1});
  lab.put_a();
  const Matrix y = random_matrix(lab.random, Precision::float64, Lab::rows, 1);
  lab.call(lab.sink, [&](Session& session) { return multiply(session, *lab.stored, y.view(), Form::transposed); });
  lab.run_for(1s);
  lab.set_paused(2, true);
  const Product product = lab.call(lab.sink, [&](Session& session) {
    session.note_trouble(1, "the connection broke");
    return multiply(session, *lab.stored, y.view(), Form::transposed);
  });
  CHECK(transposed_error(product.matrix, lab.a.view(), y.view()) <= 4);
  CHECK(product.report.agents[1].rows_computed > 0);
}

}  // namespace prorata::test
