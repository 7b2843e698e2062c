// Stored blocks and state files that go bad, on a simulated cluster.

#include <algorithm>
#include <set>

#include "prorata/error.hpp"
#include "sink/summa/summa.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/durable_lab.hpp"

namespace prorata {
namespace {

class FailingLab : public test::DurableLab {
 public:
  explicit FailingLab(std::size_t tolerate = 1)
      : DurableLab({1, 1, 1, 1}, tolerate), layout(shard_of(0).shape().layout) {
    set_maintenance({});
    on_step = [this](std::size_t /*agent*/, const Agent::Effects& effects) {
      for (const LogLine& line : effects.log) log += line.text + '\n';
    };
  }

  void flip_bit(BlockId block) const { shard_of(layout.holder_of[block]).block(block).span()[6] ^= std::byte{8}; }

  // As if its holder had found that out already.
  void damage(BlockId block) const {
    flip_bit(block);
    REQUIRE_FALSE(shard_of(layout.holder_of[block]).verify(block));
  }

  // One data block on every agent, each in a stripe of its own.
  void damage_all_agents() const {
    std::set<std::size_t> stripes;
    for (HolderId holder = 0; holder < layout.holders; ++holder) {
      const std::vector<BlockId> blocks = layout.blocks_of(holder);
      damage(
          *std::ranges::find_if(blocks, [&](BlockId block) { return stripes.insert(layout.stripe_of(block)).second; }));
    }
  }

  void check_contents() {
    const Matrix identity = test::matrix_of(a.precision, depth, depth, std::equal_to<>());
    CHECK(test::scaled_error(fetched().matrix, a.view(), identity.view()) <= 16);
  }

  Layout layout;
  std::string log;
};

}  // namespace

TEST_CASE("sound blocks keep serving when every agent has a damaged one, and it costs no time-out") {
  FailingLab lab;
  const double healthy = lab.stored_seconds();
  lab.damage_all_agents();
  CHECK(lab.listed().can_lose == 0);
  CHECK(lab.listed().state == MatrixState::degraded);
  CHECK(lab.stored_seconds() < 1.1 * healthy);
  CHECK(lab.stored_product().report.warnings.empty());
  lab.check_contents();
  CHECK(lab.rebalanced().blocks_rebuilt == 4);
  CHECK(lab.listed().can_lose == 1);
  lab.check_contents();
}

TEST_CASE("damage and the loss of an agent are added up stripe by stripe") {
  FailingLab lab(2);
  lab.damage_all_agents();
  lab.crash(2);
  CHECK(lab.listed().can_lose == 0);
  lab.stored_product();
  lab.check_contents();
}

TEST_CASE("a stripe with too many damaged blocks ends a product at once, naming their holders") {
  FailingLab lab;
  for (const BlockId block : {0, 1}) lab.damage(block);
  CHECK(lab.listed().state == MatrixState::lost);
  const Duration started = lab.now();
  const std::string message = test::message_of<ClusterError>([&] { lab.stored_product(); });
  CHECK(lab.now() - started < 500ms);
  for (const BlockId block : {0, 1}) {
    const std::string name = sim::World::name_of(lab.layout.holder_of[block]);
    test::check_mentions(message, {(name + ":1: it holds 1 damaged block").c_str()});
  }
}

TEST_CASE("a matrix with a damaged block on every agent serves as either operand of a stored product") {
  for (const bool is_left : {true, false}) {
    FailingLab lab;
    lab.damage_all_agents();
    const Matrix other = is_left ? test::random_matrix(lab.random, lab.a.precision, FailingLab::depth, 3)
                                 : test::random_matrix(lab.random, lab.a.precision, 8, FailingLab::rows);
    const std::shared_ptr<Stored> b = lab.call(
        lab.sink, [&, name = std::string("B")](Session& session) { return put(session, name, other.view(), {}); });
    const NewMatrix made = lab.call(lab.sink, [&, name = std::string("C")](Session& session) {
      return multiply(session, {is_left ? *lab.stored : *b}, {is_left ? *b : *lab.stored}, name);
    });
    CHECK(made.report.faulty.empty());
    CHECK(made.stored->info.can_lose == 1);
    const Matrix c = lab.call(lab.sink, [&](Session& session) { return get(session, *made.stored); }).matrix;
    CHECK(test::error_beside_all_of_b(c, (is_left ? lab.a : other).view(), (is_left ? other : lab.a).view()) <= 64);
  }
}

TEST_CASE("a repair neither builds on a block that has gone bad unnoticed, nor keeps it") {
  for (SlotId slot = 1; slot < 4; ++slot) {
    FailingLab lab(2);
    lab.crash(lab.layout.holder_of[0]);
    lab.flip_bit(lab.layout.block_at(0, slot));
    CHECK(lab.rebalanced().matrix.can_lose == 2);
    for (const std::size_t index : lab.everyone_but({lab.layout.holder_of[0]})) {
      Shard& shard = lab.shard_of(index);
      CHECK(std::ranges::all_of(shard.blocks(), [&](BlockId block) { return shard.verify(block); }));
    }
    CHECK(lab.stored_product().report.warnings.empty());
    lab.check_contents();
  }
}

TEST_CASE("a block that goes bad in memory is found and rebuilt before it meets a second fault") {
  FailingLab lab;
  lab.set_maintenance({.repair_after = 1h, .rebalance_after = {}, .scrub_every = 20s});
  lab.flip_bit(0);
  lab.run_for(30s);
  test::check_mentions(lab.log, {"found 1 damaged block of 'A' in memory", "repaired 'A'"});
  lab.crash(lab.layout.holder_of[1]);
  lab.stored_product();
}

TEST_CASE("state files that go bad or missing under a running agent are written again from memory") {
  FailingLab lab;
  lab.set_maintenance({.repair_after = {}, .rebalance_after = {}, .scrub_every = 20s});
  const std::map<std::size_t, sim::Disk> sound = lab.disks;
  lab.disks.at(0).files.at(lab.file_of(0, ".blocks")).back() ^= 1;
  lab.disks.at(1).files.at(lab.file_of(1, ".blocks"))[40] ^= 1;
  lab.disks.at(2).files.at(lab.file_of(2, ".entry")).pop_back();
  lab.disks.at(3).files.clear();
  lab.disks.at(3).is_full = true;
  lab.run_for(25s);
  test::check_mentions(lab.log, {".blocks is damaged", ".entry is damaged", ".blocks is missing"});
  test::check_mentions(lab.warnings(), {"'n3' could not save"});
  lab.disks.at(3).is_full = false;
  lab.run_for(15s);
  for (const auto& [index, disk] : sound) CHECK(lab.disks.at(index).files == disk.files);
  CHECK(lab.warnings().empty());
  CHECK(lab.has_the_bits());
}

TEST_CASE("a pass over the disk goes on when the matrix that it has reached is replaced by a smaller one") {
  test::DurableLab lab({1}, 0);
  const Matrix large = test::random_matrix(lab.random, Precision::float64, 2048, 512);
  lab.call(lab.sink, [&](Session& session) { return put(session, "A", large.view(), {}); });
  std::size_t checks = 0;
  lab.on_step = [&](std::size_t /*agent*/, const Agent::Effects& effects) {
    for (const DiskOrder& order : effects.disk)
      checks += order.kind == DiskOrder::Kind::verify && order.file.ends_with(".blocks") ? 1U : 0U;
  };
  lab.maintenance.scrub_every = 10s;
  lab.reread(0, {});
  REQUIRE(lab.run_until([&] { return checks == 3; }, 20s));  // of the four that 8 MiB take
  lab.a = test::random_matrix(lab.random, Precision::float64, 2, test::Lab::depth);
  lab.put_a();
  lab.run_for(100ms);
  const sim::Disk sound = lab.disks.at(0);
  lab.disks.at(0).files.at(lab.file_of(0, ".blocks")).back() ^= 1;
  lab.run_for(15s);
  CHECK(lab.disks.at(0).files == sound.files);
}

TEST_CASE("a pass over many small matrices reads few files a second, and reaches them all") {
  test::DurableLab lab({1}, 0);
  const Matrix small = test::random_matrix(lab.random, Precision::float64, 4, 4);
  for (int number = 0; number < 100; ++number)
    lab.call(lab.sink, [&](Session& session) { return put(session, std::to_string(number), small.view(), {}); });
  std::set<std::string> checked;
  lab.on_step = [&](std::size_t /*agent*/, const Agent::Effects& effects) {
    for (const DiskOrder& order : effects.disk) {
      if (order.kind == DiskOrder::Kind::verify && order.file.ends_with(".blocks")) checked.insert(order.file);
    }
  };
  lab.maintenance.scrub_every = 10s;
  lab.reread(0, {});
  REQUIRE(lab.run_until([&] { return !checked.empty(); }, 20s));
  lab.run_for(5s);
  CHECK(checked.size() == 20);  // one for each MiB at 4 MB/s
  lab.run_for(25s);
  CHECK(checked.size() == lab.agent(0)->store().shards().size());
}

TEST_CASE("the metric of what a matrix can lose counts damage stripe by stripe, as ls does") {
  FailingLab lab;
  lab.set_maintenance({.repair_after = {}, .rebalance_after = 2s});
  lab.damage_all_agents();
  lab.run_for(3s);
  CHECK(lab.agent(0)->maintenance().margins().at("A") == 0);
}

}  // namespace prorata
