#include "compute/blocks/sparse.hpp"

#include <doctest/doctest.h>

#include "prorata/error.hpp"
#include "sink/store/merge.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/quick_lab.hpp"

namespace prorata::test {
namespace {

Matrix thinned(Random& random, Storage storage, Precision precision, std::size_t rows, std::size_t columns) {
  Matrix matrix = random_entries(random, storage, precision, rows, columns);
  thin_out(random, matrix);
  return matrix;
}

void put_whole(QuickLab& lab, const MatrixView& matrix) {
  lab.stored = lab.call(lab.sink, [&](Session& session) { return put(session, "A", matrix, {}); });
}

}  // namespace

TEST_CASE("a sparse matrix of every type outlasts a liar, a crash, a repair and a restart, bit for bit") {
  for (const Storage storage : {Storage::float64, Storage::float32, Storage::float16, Storage::int8, Storage::uint8}) {
    for (const Precision dtype : {Precision::float64, Precision::float32}) {
      if (size_of(storage) > size_of(dtype)) continue;
      INFO(std::string(name_of(storage)), " in ", std::string(name_of(dtype)));
      QuickLab lab;
      const Matrix a = thinned(lab.random, storage, dtype, 300, 70);
      const Matrix x = random_matrix(lab.random, dtype, 70, 3);
      const Matrix y = random_matrix(lab.random, dtype, 300, 2);
      const HeldView sparse = sparse_of(view_as(a, storage));
      const auto check_products = [&](const std::vector<std::string>& faulty) {
        const Product forward = lab.times(x);
        const Product back = lab.times(y, Form::transposed);
        CHECK(scaled_error(forward.matrix, a.view(), x.view()) <= 16);
        CHECK(transposed_error(back.matrix, a.view(), y.view()) <= 16);
        CHECK(forward.report.faulty == faulty);
        CHECK(back.report.faulty == faulty);
      };
      lab.stream(sparse.view);
      CHECK(lab.stored->info.storage == storage);
      CHECK(lab.stored->info.nonzeros == entry_count(sparse.view));
      lab.make_liar(3);
      check_products({"n3"});
      lab.on_batch = {};
      lab.crash(0);
      check_products({});
      CHECK(lab.rebalanced().matrix.can_lose == 1);
      lab.up();
      lab.crash(1);
      lab.reopen();
      check_products({});
      CHECK(lab.holds(a));
      CHECK(lab.fetched().report.warnings.empty());
      CHECK_FALSE(lab.stored->info.rebuilt);
    }
  }
}

TEST_CASE("a few huge rows are spread over all holders, and take little more than their copies") {
  QuickLab lab(8);
  const Matrix a = matrix_of(Precision::float64, 200, 20000, [](std::size_t row, std::size_t column) {
    return row < 3 || column % 2000 == row ? 1.0 : 0.0;
  });
  const HeldView sparse = sparse_of(a.view());
  put_whole(lab, sparse.view);
  const std::size_t entries = entry_count(sparse.view);
  CHECK(real(lab.stored->info.bytes) <= 1.15 * 2 * real(SparseBlock::bytes_for(Storage::float64, a.rows, entries)));
  for (std::size_t agent = 0; agent < 8; ++agent) {
    const Shard& shard = lab.shard_of(agent);
    std::size_t held = 0;
    for (const BlockId block : shard.blocks())
      held += SparseBlock(shard.shape().format_of(block), shard.block(block).span()).ends.back();
    CHECK(real(held) == doctest::Approx(2 * real(entries) / 8).epsilon(0.1));
  }
  lab.reopen();  // so that the checksums, which the manifest leaves out, are worked out again
  const Matrix x = random_matrix(lab.random, Precision::float64, a.columns, 1);
  CHECK(scaled_error(lab.times(x).matrix, a.view(), x.view()) <= 16);
}

TEST_CASE("constant entries in long rows or columns raise no false alarm") {
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const auto& [rows, columns] : {std::pair(300000U, 2U), std::pair(3U, 200000U)}) {
      QuickLab lab(3);
      lab.sink = lab.add_sink(1, mebibyte);
      const Matrix a = constant_matrix(precision, rows, columns, 0.1);
      const Matrix x = constant_matrix(precision, columns, 1, 0.7);
      const Matrix y = constant_matrix(precision, rows, 1, 0.7);
      put_whole(lab, sparse_of(a.view()).view);
      const Product forward = lab.times(x);
      const Product back = lab.times(y, Form::transposed);
      CHECK(scaled_error(forward.matrix, a.view(), x.view()) <= 256);
      CHECK(transposed_error(back.matrix, a.view(), y.view()) <= 256);
      CHECK(forward.report.warnings.size() + back.report.warnings.size() == 0);
    }
  }
}

TEST_CASE("a column of millions of equal entries among many empty ones raises no false alarm") {
  constexpr std::size_t rows = 3'000'000;
  QuickLab lab(1, 0, 512 * mebibyte);
  lab.sink = lab.add_sink(0, mebibyte);
  std::vector<std::size_t> starts(rows + 1);
  std::iota(starts.begin(), starts.end(), 0);
  const std::vector<std::uint32_t> indices(rows);
  const Matrix ones = constant_matrix(Precision::float64, 1, rows, 1);
  put_whole(lab, compressed({starts.data(), indices.data()}, ones.view(), rows, 6000));
  for (const double value : {0.1, 1.0 / 3, 0.7}) {
    const Product product = lab.times(constant_matrix(Precision::float64, rows, 1, value), Form::transposed);
    CHECK(element_at(product.matrix.view(), 0, 0) == doctest::Approx(rows * value).epsilon(1e-9));
  }
}

TEST_CASE("appends to a sparse matrix, dense ones too, are merged and stay sparse") {
  QuickLab lab;
  const Matrix a = thinned(lab.random, Storage::float64, Precision::float64, 240, 50);
  const HeldView sparse = sparse_of(a.view());
  lab.stream(slice_of(sparse.view, 0, {0, 0}));
  for (const RowRange rows : split({0, a.rows}, 40))
    lab.grow(slice_of(rows.first % 80 == 0 ? sparse.view : a.view(), 0, rows));
  const MatrixInfo merged = lab.call(lab.sink, [](Session& session) { return merge_segments(session, "A"); });
  CHECK(merged.segments == 1);
  CHECK(merged.nonzeros == entry_count(sparse.view));
  CHECK(lab.holds(a));
}

TEST_CASE("reading a row of a sparse matrix moves only its entries") {
  QuickLab lab;
  const Matrix a = thinned(lab.random, Storage::float64, Precision::float64, 2000, 60);
  put_whole(lab, sparse_of(a.view()).view);
  const Selection selection{.rows = std::vector<Range>{{700, 3}}};
  SparseRows read;
  const std::size_t bytes = lab.traffic_of([&] {
    read = lab.call(lab.sink,
                    [&](Session& session) { return get_sparse(session, *lab.stored, Storage::float64, selection); });
  });
  CHECK(bytes <= 3 * a.columns * 16);
  const HeldView expected = sparse_of(slice_of(a.view(), 0, {700, 3}));
  CHECK(std::ranges::equal(read.matrix.starts, starts_of(expected.view)));
  CHECK(std::ranges::equal(read.matrix.indices, indices_of(expected.view, {0, entry_count(expected.view)})));
}

TEST_CASE("an agent refuses a sparse block with a column outside the matrix, and does not multiply it") {
  QuickLab lab(3);
  const HeldView sparse = sparse_of(thinned(lab.random, Storage::float64, Precision::float64, 30, 8).view());
  put_whole(lab, sparse.view);
  Shard& shard = lab.shard_of(0);
  for (const BlockId block : shard.blocks()) {
    std::ranges::fill(SparseBlock(shard.shape().format_of(block), shard.block(block).span()).columns, 8);
    shard.take_hash(block);  // as a holder would that had gone wrong before it hashed
  }
  lab.crash(1);
  check_mentions(message_of<ClusterError>([&] { lab.rebalanced(); }), {"out of range"});
}

}  // namespace prorata::test
