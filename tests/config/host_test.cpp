#include "config/host.hpp"

#include "prorata/error.hpp"
#include "tests/support/checks.hpp"

namespace prorata {

TEST_CASE("a host takes the one node with its name, or else with its address") {
  const ClusterConfig cluster = parse_cluster(R"(nodes:
    - {name: ada, address: 'bob.lab:1'}
    - {name: second, address: 'ada.lab:1'}
    - {name: third, address: '192.0.2.3:1'}
    - {name: left, address: 'twin:1'}
    - {name: right, address: 'twin:2'})",
                                              "c.yaml");
  const auto node_of = [&](const Host& host) { return host.own_node(cluster).name; };
  CHECK(node_of({"ADA.lab", {}}) == "ada");
  CHECK(node_of({"bob", {}}) == "ada");
  CHECK(node_of({"cyd", {"192.0.2.3"}}) == "third");
  test::check_mentions(test::message_of<InputError>([&] { node_of({"twin", {}}); }), {"left, right", "--node"});
  test::check_mentions(test::message_of<InputError>([&] { node_of({"bob.office", {}}); }), {"'bob.office'", "--node"});
}

TEST_CASE("a node is also found by its systemd instance") {
  const ClusterConfig cluster =
      parse_cluster("nodes: [{name: gpu-1, address: 'a:1'}, {name: 'a/b c', address: 'a:2'}]", "c");
  CHECK(cluster.node_called("gpu-1").address.port == 1);
  CHECK(cluster.node_called(R"(a\x2fb\x20c)").address.port == 2);
}

}  // namespace prorata
