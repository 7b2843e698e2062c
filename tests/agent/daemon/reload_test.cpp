#include "agent/daemon/reload.hpp"

#include "prorata/error.hpp"
#include "tests/support/checks.hpp"

namespace prorata {
namespace {

ClusterConfig file_with(const std::string& top, const std::string& own) {
  return parse_cluster(top + "\nnodes:\n- {name: a, address: 'localhost:1', " + own + "}", "c.yaml");
}

}  // namespace

TEST_CASE("a reload applies what it can, and goes on differing from the file in what it cannot") {
  const ClusterConfig running = file_with("", "capacity: 1, threads: 1");
  const ClusterConfig live = file_with("# a comment", "capacity: 2, threads: 1, memory: 1G");
  CHECK(reconcile(running, live, "a").cluster.digest() == live.digest());
  CHECK(live.digest() != running.digest());

  const Reload partial = reconcile(running, file_with("", "threads: 2"), "a");
  CHECK(partial.needs_restart == std::vector<std::string>{"threads", "capacity"});
  CHECK(partial.cluster.digest() == running.digest());
}

TEST_CASE("a reload keeps exactly the keys for which it asks for a restart") {
  const ClusterConfig running = file_with("", "");
  for (const std::string setting : {"listen: 'localhost:2'", "threads: 2", "cpu_limit: 5%", "metrics: 'localhost:3'",
                                    "capacity: 1", "device: opencl"}) {
    CAPTURE(setting);
    const Reload reload = reconcile(running, file_with("", setting), "a");
    CHECK(reload.needs_restart == std::vector{setting.substr(0, setting.find(':'))});
    CHECK(reload.cluster.digest() == running.digest());
  }
}

TEST_CASE("a reload never changes the cluster's name or drops its keys") {
  const ClusterConfig running = file_with("keys: k", "");
  test::check_mentions(test::message_of<InputError>([&] { reconcile(running, file_with("", ""), "a"); }), {"'keys'"});
  test::check_mentions(
      test::message_of<InputError>([&] { reconcile(running, file_with("keys: k\nname: b", ""), "a"); }), {"'name'"});
}

}  // namespace prorata
