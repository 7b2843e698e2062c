#include <doctest/doctest.h>

#include "agent/telemetry/trace_log.hpp"
#include "agent/telemetry/work_meter.hpp"
#include "wire/telemetry.pb.h"

namespace prorata {

TEST_CASE("block times have NumPy's quartiles, and outliers on both sides") {
  WorkMeter meter;
  meter.note_batch(WorkKind::vector64, 1, 7, 1, 500, {});  // another kind of work, which does not count
  for (const double seconds : {1, 10, 11, 12, 13, 14, 15, 16, 17})
    meter.note_batch(WorkKind::matrix64, 2, 7, 50, seconds, {});
  meter.note_batch(WorkKind::matrix64, 1, 7, 100, 40, {});  // a block twice the size sets the scale
  const BlockTimes times = meter.block_times();
  CHECK(times.count == 10);
  CHECK(times.q1 == doctest::Approx(11.25));
  CHECK(times.median == doctest::Approx(13.5));
  CHECK(times.q3 == doctest::Approx(15.75));
  CHECK(times.max == doctest::Approx(40));
  CHECK(times.outliers == doctest::Approx(0.2));
  CHECK(times.quantiles.at(15) == doctest::Approx(10));
  CHECK(times.quantiles.at(95) == doctest::Approx(40));
  CHECK(meter.recent_work(Instant(WorkMeter::half_life)) == doctest::Approx(1001.0 / 2));
}

TEST_CASE("a long agreement's trace is thinned evenly, and keeps both its ends") {
  TraceLog log;
  Gossip gossip;
  for (gossip.push.round = 1; gossip.push.round <= 1002; ++gossip.push.round)
    log.note(gossip, real(gossip.push.round), {});
  telemetry::Observations seen;
  log.add_to(seen, {});
  const auto& points = seen.traces(0).points();
  CHECK(points.size() <= TraceLog::points_max);
  CHECK(points.at(0).round() == 1);
  CHECK(points.at(100).round() == 801);
  CHECK(points.rbegin()->ratio() == 1002);
}

TEST_CASE("a stream of jobs does not push the standing agreement's trace out") {
  TraceLog log;
  log.note({}, 1, {});
  for (std::uint64_t job = 1; job <= 10; ++job) log.note({.view = {}, .job = Stamp{job, 1}, .push = {}}, 1, {});
  telemetry::Observations seen;
  log.add_to(seen, {});
  REQUIRE(seen.traces_size() == 3);
  CHECK_FALSE(seen.traces(0).is_for_job());
  CHECK(seen.traces(2).id() == "0.0.10.1.0");
}

}  // namespace prorata
