#include <doctest/doctest.h>

#include <deque>

#include "base/limits.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/append_vote.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/store/merge.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/quick_lab.hpp"

namespace prorata::test {
namespace {

Matrix numbered_rows(std::size_t first, std::size_t count) {
  return matrix_of(Precision::float64, count, 8,
                   [&](std::size_t row, std::size_t column) { return real(first + row + column); });
}

// Each letter is one of the holders a, b, c, d and e: Y has prepared, y too but may have forgotten a vote, n has not,
// f has not but may have forgotten, and ? has not answered.
Fate fate_by(std::string_view votes, std::size_t parity = 2, bool is_settling = false) {
  Entry entry{.name = "A",
              .version = {},
              .parts = {{.id = {}, .code = {.k = 1, .r = parity}, .holders = {"a", "b", "c", "d", "e"}, .shares = {}}}};
  entry.electors = {"a", "b", "c"};
  Replies replies;
  for (std::size_t i = 0; i < votes.size(); ++i) {
    if (votes[i] != '?')
      replies[std::string(1, "abcde"[i])] = {.request = {},
                                             .has_prepared = votes[i] == 'Y' || votes[i] == 'y',
                                             .remembers = votes[i] == 'Y' || votes[i] == 'n'};
  }
  return is_settling ? settled_fate_of(entry, replies) : fate_of(entry, replies);
}

}  // namespace

TEST_CASE("an append beyond the limit of segments is refused before anything is sent") {
  QuickLab lab;
  lab.stream(numbered_rows(0, 10).view());
  // Only the handle is told of these segments, since real ones that are too large to merge would fill a terabyte.
  std::vector<Entry>& segments = lab.stored->segments;
  while (segments.size() < limits::segments) {
    Entry next = segments.back();
    next.first_row = next.range().end();
    next.rows = 1U << 20;
    segments.push_back(next);
  }
  const Matrix more = numbered_rows(10, 1);
  std::string refusal;
  CHECK(lab.traffic_of([&] { refusal = message_of<InputError>([&] { lab.grow(more.view()); }); }) == 0);
  check_mentions(refusal, {"1024 segments", "put it again"});
}

TEST_CASE("an append is chosen by most electors, or by all if some have forgotten, and only if its blocks are safe") {
  CHECK(fate_by("YYnYn") == Fate::chosen);
  CHECK(fate_by("YYnYn", 1) == Fate::lost);
  CHECK(fate_by("YnnYY") == Fate::lost);
  CHECK(fate_by("Y?nYY") == Fate::undecided);
  CHECK(fate_by("YynYY") == Fate::lost);
  CHECK(fate_by("Yy?YY") == Fate::undecided);
  CHECK(fate_by("yyynn") == Fate::chosen);
  CHECK(fate_by("YYnnn", 3) == Fate::lost);
  CHECK(fate_by("?fnYY", 2, true) == Fate::undecided);
  CHECK(fate_by("YfnYY", 2, true) == Fate::lost);
}

TEST_CASE("a merged segment still says that some of its rows were once rebuilt") {
  QuickLab lab;
  lab.stream(numbered_rows(0, 100).view());
  lab.crash(0);
  lab.call(lab.sink, [](Session& session) { return rebalance(session, "A", 1); });
  lab.reopen();
  lab.grow(numbered_rows(100, 40).view());
  REQUIRE(lab.listed().segments == 2);
  REQUIRE(lab.listed().rebuilt);
  const MatrixInfo merged = lab.call(lab.sink, [](Session& session) { return merge_segments(session, "A"); });
  CHECK(merged.segments == 1);
  CHECK(merged.rebuilt);
}

TEST_CASE("an append sends what it adds and no more, and older handles keep their rows") {
  QuickLab lab;
  lab.stream(numbered_rows(0, 5000).view());
  const std::shared_ptr<Stored> old = lab.stored;
  CHECK(lab.traffic_of([&] { lab.grow(numbered_rows(5000, 40).view()); }) < 2 * 40 * 8 * 8);
  CHECK(lab.stored->info.rows == 5040);
  CHECK(lab.holds(numbered_rows(0, 5040)));
  CHECK(lab.call(lab.sink, [](Session& session) { return merge_segments(session, "A"); }).segments == 2);

  lab.run_for(5s);  // the agents have larger chunks, and so merge even these
  CHECK(lab.listed().segments == 1);
  CHECK(lab.holds(numbered_rows(0, 5040)));
  lab.stored = old;
  CHECK(lab.holds(numbered_rows(0, 5000)));
  const Matrix y = random_matrix(lab.random, Precision::float64, 5000, 1);
  CHECK(transposed_error(lab.times(y, Form::transposed).matrix, numbered_rows(0, 5000).view(), y.view()) <= 4);
  lab.grow(numbered_rows(5040, 1).view());
  CHECK(lab.holds(numbered_rows(0, 5041)));
}

TEST_CASE("many small appends keep the segments few, at a cost that grows only with their logarithm") {
  QuickLab lab;
  lab.stream(numbered_rows(0, 0).view());
  std::size_t most = 0;
  const std::size_t bytes = lab.traffic_of([&] {
    for (std::size_t row = 0; row < 2000; row += 10) {
      lab.grow(numbered_rows(row, 10).view());
      most = std::max(most, lab.stored->info.segments);
    }
  });
  CHECK(most < 30);
  CHECK(bytes < 20 * 2000 * 8 * 8);
  lab.run_for(5s);
  CHECK(lab.listed().segments == 1);
  CHECK(lab.holds(numbered_rows(0, 2000)));
}

TEST_CASE("racing appends all arrive, once each, beside a repair") {
  QuickLab lab;
  lab.stream(numbered_rows(0, 1).view(), {.storage = Storage::uint8});
  lab.crash(4);
  lab.network.jitter = 2ms;
  std::deque<Matrix> rows;
  std::deque<std::optional<std::shared_ptr<Stored>>> results;
  for (std::size_t racer = 0; racer < 6; ++racer) {
    const std::size_t sink = lab.new_sink();
    for (int count = 0; count < 10; ++count) {
      const Matrix* row = &rows.emplace_back(numbered_rows(rows.size() + 1, 1));
      lab.at(count * 400ms, [&, sink, row, result = &results.emplace_back()] {
        lab.submit(sink, [&, row, result](Session& session) {
          return Stage::keep(append(session, *lab.stored, pieces_of(row->view(), 1)), *result);
        });
      });
    }
  }
  REQUIRE(lab.run_until(
      [&] { return std::ranges::all_of(results, [](const auto& result) { return result.has_value(); }); }, 60s));
  REQUIRE(lab.comes_to_lose(1, 20s));
  lab.reopen();
  const Matrix all = lab.fetched().matrix;
  REQUIRE(all.rows == 61);
  for (std::size_t i = 0; i < results.size(); ++i)
    CHECK(element_at(all.view(), results[i].value_or(nullptr)->rows - 1, 0) == real(i + 1));
}

TEST_CASE("an append that wins a race keeps its full parity, also on the holders that voted for a rival") {
  QuickLab lab(3);
  lab.stream(numbered_rows(0, 1).view());
  lab.set_maintenance({.tolerate = 1, .repair_after = std::nullopt, .rebalance_after = std::nullopt});
  lab.network.jitter = 3ms;
  const Matrix more = numbered_rows(0, 12);
  std::array<std::optional<std::shared_ptr<Stored>>, 12> results;
  for (auto& result : results) {
    lab.submit(lab.new_sink(), [&](Session& session) {
      return Stage::keep(append(session, *lab.stored, pieces_of(more.view(), 12)), result);
    });
  }
  REQUIRE(lab.run_until(
      [&] { return std::ranges::all_of(results, [](const auto& result) { return result.has_value(); }); }, 60s));
  CHECK(lab.listed().rows == 145);
  CHECK(lab.listed().can_lose == 1);
}

TEST_CASE("an elector that has lost its disk cannot give the first place of an empty matrix away twice") {
  QuickLab lab(3);
  lab.stream(numbered_rows(0, 0).view());
  const std::shared_ptr<Stored> empty = lab.stored;
  const std::size_t other = lab.new_sink();
  lab.separate({2, other});
  lab.grow(numbered_rows(0, 3).view());
  lab.unblock_all();
  lab.separate({0});
  lab.wipe(1);
  lab.run_for(5s);
  lab.stored = empty;
  check_mentions(message_of<ClusterError>([&] { lab.grow(numbered_rows(50, 3).view()); }), {"nothing was appended"});
  lab.unblock_all();
  lab.run_for(10s);
  lab.reopen();
  CHECK(lab.holds(numbered_rows(0, 3)));
}

TEST_CASE("the smaller side of a partition cannot append, and says that it did not") {
  QuickLab lab;
  lab.stream(numbered_rows(0, 100).view());
  const std::size_t other = lab.new_sink();
  lab.set_maintenance({.tolerate = 1, .repair_after = std::nullopt, .rebalance_after = std::nullopt});
  lab.separate({0, 1, lab.sink});
  check_mentions(message_of<ClusterError>([&] { lab.grow(numbered_rows(7, 3).view()); }),
                 {"nothing was appended", "most of"});
  lab.sink = other;
  lab.grow(numbered_rows(100, 3).view());
  lab.unblock_all();
  lab.run_for(10s);
  lab.reopen();
  CHECK(lab.holds(numbered_rows(0, 103)));
}

TEST_CASE("an append that is cut off after the vote says that it cannot be sure, and the holders complete it") {
  QuickLab lab;
  lab.stream(numbered_rows(0, 100).view());
  lab.on_send = [&](std::size_t /*from*/, std::size_t /*to*/, const Message& message) {
    if (std::holds_alternative<CommitReply>(message.body)) lab.separate({lab.sink});
  };
  check_mentions(message_of<ClusterError>([&] { lab.grow(numbered_rows(100, 3).view()); }),
                 {"cannot be sure", "3 rows", "from row 100"});
  lab.on_send = nullptr;
  lab.unblock_all();
  lab.run_for(15s);
  lab.reopen();
  CHECK(lab.holds(numbered_rows(0, 103)));
}

TEST_CASE("an append names a piece that does not fit, and a matrix that was replaced") {
  QuickLab lab;
  lab.stream(numbered_rows(0, 10).view(), {.storage = Storage::uint8, .axis = 1});
  check_mentions(message_of<InputError>([&] { lab.grow(numbered_rows(0, 9).view()); }),
                 {"is 9 x 8 float64", "'A' is 10 x 8 uint8"});
  check_mentions(message_of<InputError>([&] { lab.grow(numbered_rows(240, 10).view()); }), {"row 10, column 8", "256"});
  lab.grow(numbered_rows(8, 10).view());
  CHECK(lab.stored->info.columns == 16);
  const std::shared_ptr<Stored> old = lab.stored;
  lab.put_a();
  lab.stored = old;
  check_mentions(message_of<NotFound>([&] { lab.grow(numbered_rows(0, 10).view()); }), {"replaced"});
}

}  // namespace prorata::test
