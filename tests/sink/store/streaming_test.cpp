#include <doctest/doctest.h>

#include "prorata/error.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/quick_lab.hpp"

namespace prorata::test {
namespace {

// Calls `action` before the piece with that number.
NextPiece with_mishap(NextPiece next, std::size_t number, std::function<void()> action) {
  return [next = std::move(next), number, action = std::move(action), count = std::size_t{0}]() mutable {
    if (++count == number) action();
    return next();
  };
}

}  // namespace

TEST_CASE("a streamed matrix is one segment, follows the shares and comes back whole, whatever length was announced") {
  QuickLab lab;
  for (const Storage storage : {Storage::float64, Storage::float16, Storage::int8}) {
    const Matrix a = random_entries(lab.random, storage, Precision::float64, 3001, 40);
    for (const std::size_t length : {0U, 3001U, 700U, 5000U}) {
      INFO(std::string(name_of(storage)), " ", length);
      lab.stream(view_as(a, storage), {.length = length});
      lab.reopen();
      CHECK(lab.stored->info.segments == 1);
      CHECK(lab.stored->info.storage == storage);
      CHECK(lab.stored->info.can_lose == 1);
      CHECK(lab.holds(a));
      const Matrix x = random_matrix(lab.random, Precision::float64, 40, 2);
      CHECK(scaled_error(lab.times(x).matrix, a.view(), x.view()) <= 64);
      for (const std::size_t agent : lab.everyone_but())
        CHECK(real(lab.shard_of(agent).bytes()) < 0.26 * real(lab.stored->info.bytes));
      lab.sink = lab.new_sink();
    }
  }
}

TEST_CASE("a streamed put goes on without a holder that is lost halfway, and ends with full parity") {
  QuickLab lab;
  const Matrix a = random_entries(lab.random, Storage::int8, Precision::float64, 3000, 40);
  lab.stream(with_mishap(pieces_of(view_as(a, Storage::int8), 100), 15, [&] { lab.at({}, [&] { lab.crash(2); }); }));
  CHECK(lab.stored->info.can_lose == 1);
  CHECK(holders_of(lab.stored->front()).size() == 4);
  lab.crash(3);
  CHECK(lab.holds(a));
}

TEST_CASE("a streamed put goes on without a holder that loses its blocks just before the commit") {
  QuickLab lab;
  const Matrix a = random_entries(lab.random, Storage::int8, Precision::float64, 3000, 40);
  bool is_wiped = false;
  lab.on_send = [&](std::size_t /*from*/, std::size_t /*to*/, const Message& message) {
    if (std::holds_alternative<CommitRequest>(message.body) && !std::exchange(is_wiped, true))
      lab.at({}, [&] { lab.wipe(2); });
  };
  lab.stream(view_as(a, Storage::int8));
  lab.on_send = nullptr;
  CHECK(is_wiped);
  CHECK(lab.stored->info.can_lose == 1);
  lab.crash(3);
  CHECK(lab.holds(a));
}

TEST_CASE("a put that fails halfway leaves the old version, and no memory in use") {
  QuickLab lab(3, 1, 300 * kibibyte);
  const Matrix old = random_matrix(lab.random, Precision::float64, 20, 40);
  const Matrix a = random_matrix(lab.random, Precision::float64, 4000, 40);
  lab.stream(old.view());
  const std::size_t used = lab.memory_used();
  const auto ending_with = [&](const MatrixView& last) -> NextPiece {
    return [next = pieces_of(rows_of(a, {0, 400}).view(), 100), last] {
      return next().value_or(MatrixPiece{.values = last});
    };
  };
  const Matrix floats = random_matrix(lab.random, Precision::float32, 7, 40);
  check_mentions(message_of<ClusterError>([&] { lab.stream(a.view()); }), {"memory is", "short"});
  check_mentions(message_of<InputError>([&] { lab.stream(ending_with(columns_of(old.view(), 0, 39))); }),
                 {"piece 5 is 20 x 39 float64", "piece 1 is 100 x 40 float64"});
  check_mentions(message_of<InputError>([&] { lab.stream(ending_with(floats.view())); }),
                 {"piece 5 is 7 x 40 float32", "one type"});
  check_mentions(message_of<InputError>([&] { lab.stream(a.view(), {.storage = Storage::int8}); }),
                 {"piece 1: int8", "row 1, column 1"});
  lab.run_for(100ms);
  CHECK(lab.memory_used() == used);

  const std::size_t doomed = lab.new_sink();
  const NextPiece next = with_mishap(pieces_of(a.view(), 100), 6, [&] { lab.at({}, [&] { lab.crash(doomed); }); });
  std::optional<std::shared_ptr<Stored>> unused;
  lab.submit(doomed, [&](Session& session) { return Stage::keep(put(session, "A", next, {}), unused); });
  lab.run_for(2s);
  CHECK(lab.memory_used() > used);
  lab.run_for(timing::job_lease);
  CHECK(lab.memory_used() == used);
  CHECK(lab.holds(old));
}

TEST_CASE("a read moves only the entries that are asked for, or k times as many through parity") {
  QuickLab lab;
  const Matrix a = random_entries(lab.random, Storage::int8, Precision::float64, 3000, 100);
  lab.stream(view_as(a, Storage::int8));
  const Selection selection{.rows = std::vector<Range>{{5, 2}, {1500, 1}, {2990, 10}},
                            .columns = std::vector<Range>{{0, 1}, {90, 9}}};
  const auto read = [&] {
    const Matrix some =
        lab.call(lab.sink, [&](Session& session) { return get(session, *lab.stored, selection); }).matrix;
    CHECK(element_at(some.view(), 2, 0) == element_at(a.view(), 1500, 0));
    CHECK(element_at(some.view(), 12, 9) == element_at(a.view(), 2999, 98));
  };
  CHECK(lab.traffic_of(read) == 13 * 10);
  lab.crash(0);
  CHECK(lab.traffic_of(read) <= 5 * 13 * 10);
  const Selection beyond{.rows = std::vector<Range>{{2999, 2}}};
  check_mentions(message_of<InputError>(
                     [&] { lab.call(lab.sink, [&](Session& session) { return get(session, *lab.stored, beyond); }); }),
                 {"the matrix has 3000"});
}

TEST_CASE("a whole read finds a holder whose block is wrong although its hash is right") {
  QuickLab lab;
  const Matrix a = random_entries(lab.random, Storage::int8, Precision::float64, 1000, 30);
  lab.stream(view_as(a, Storage::int8));
  Shard& shard = lab.shard_of(3);
  shard.block(shard.blocks().front()).span().front() ^= std::byte{1};
  shard.take_hash(shard.blocks().front());
  CHECK(lab.holds(a));
  CHECK(lab.fetched().report.faulty == std::vector{sim::World::name_of(3)});
}

}  // namespace prorata::test
