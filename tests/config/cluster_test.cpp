#include "config/cluster.hpp"

#include "config/units.hpp"
#include "prorata/error.hpp"
#include "tests/support/checks.hpp"

namespace prorata {
namespace {

void check_refused(const std::string& text, std::initializer_list<const char*> parts) {
  CAPTURE(text.substr(0, 300));
  test::check_mentions(
      test::message_of<InputError>([&] { parse_cluster(text, "c.yaml").require_consent_to_exposure(); }), parts);
}

std::string with_node(const std::string& more) { return "nodes:\n  - name: ada\n    address: localhost:1\n" + more; }

}  // namespace

TEST_CASE("every key of the cluster file is read") {
  const ClusterConfig cluster = parse_cluster(R"(
name: lab
tolerate: 2
insecure: yes
x-defaults: &defaults {threads: 4, memory: 8GiB}
nodes:
  - {<<: *defaults, name: no, address: ADA.lab:7400, listen: '0.0.0.0:7400', capacity: 40, sends_to: [010]}
  - {<<: *defaults, name: 010, address: '[0:0::1]:7400', threads: 010, cpu_limit: 50%, sends_to: cyd}
  - {name: cyd, address: 10.0.0.3:7400, sends_to: [no, '010']}
)",
                                              "c.yaml");
  CHECK(cluster.name == "lab");
  CHECK(cluster.tolerate == 2);
  CHECK(cluster.node_names() == std::vector<std::string>{"no", "010", "cyd"});
  CHECK(cluster.overlay.links == Digraph{{1}, {2}, {0, 1}});
  CHECK(cluster.nodes[0].address.text() == "ada.lab:7400");
  CHECK(cluster.nodes[0].listen.text() == "0.0.0.0:7400");
  CHECK(cluster.nodes[0].capacity == 40);
  CHECK(cluster.nodes[0].threads == 4);
  CHECK(cluster.nodes[1].listen.text() == "[::1]:7400");
  CHECK(cluster.nodes[1].threads == 10);
  CHECK(cluster.nodes[1].memory == 8ULL << 30);
  CHECK(cluster.nodes[1].cpu_limit == 0.5);
  CHECK(cluster.warnings.empty());
}

TEST_CASE("a node's device is the CPU, or an OpenCL device by its index") {
  CHECK_FALSE(parse_cluster(with_node(""), "c").nodes[0].device);
  CHECK_FALSE(parse_cluster(with_node("    device: cpu"), "c").nodes[0].device);
  CHECK(parse_cluster(with_node("    device: opencl"), "c").nodes[0].device == 0);
  const NodeConfig third = parse_cluster(with_node("    device: opencl:2\n    device_memory: 2GiB"), "c").nodes[0];
  CHECK(third.device == 2);
  CHECK(third.device_memory == std::size_t{2} << 30);
  check_refused(with_node("    device: cuda"), {"c.yaml:4", "'cuda'", "opencl:N"});
  check_refused(with_node("    device: opencl:-1"), {"c.yaml:4", "device", "'-1'"});
  check_refused(with_node("    device_memory: 1GiB"), {"c.yaml:4", "add 'device: opencl'"});
}

TEST_CASE("tolerate defaults to 1, or 0 with one node, and warns when it cannot be met") {
  CHECK(parse_cluster(with_node(""), "c").tolerate == 0);
  CHECK(parse_cluster(with_node("  - {name: bob, address: 'localhost:2'}"), "c").tolerate == 1);
  test::check_mentions(parse_cluster(with_node("tolerate: 1"), "c").warnings.at(0), {"c:4", "needs 2 nodes"});
}

TEST_CASE("a file with any line ending, or JSON indented with tabs, reads the same") {
  CHECK(parse_cluster("# old Mac\rnodes:\r  - name: ada\r    address: localhost:1\r", "c").nodes[0].name == "ada");
  CHECK(parse_cluster("\xef\xbb\xbfnodes:\r\n  - name: ada\r\n    address: localhost:1\r\n", "c").nodes[0].name ==
        "ada");
  CHECK(
      parse_cluster("{\n\t\"nodes\": [\n\t\t{\"name\": \"ada\", \"address\": \"localhost:1\"}]}", "c").nodes[0].name ==
      "ada");
}

TEST_CASE("a bad cluster file is refused with place and remedy") {
  check_refused("", {"c.yaml:1", "'nodes'"});
  check_refused(with_node("    capcity: 3"), {"c.yaml:4", "'capcity'", "did you mean 'capacity'"});
  check_refused(with_node("    address: localhost:2"), {"c.yaml:4", "repeated from line 3"});
  check_refused(with_node("  - name: ada\n    address: localhost:2"), {"c.yaml:4", "'ada'", "line 2"});
  check_refused(with_node("  - name: bob\n    address: LOCALHOST:1"), {"c.yaml:5", "'localhost:1'", "line 3"});
  check_refused(with_node("  - name: bob"), {"c.yaml:4", "no 'address'"});
  check_refused(with_node("    sends_to: [adda]"), {"c.yaml:4", "'adda'", "did you mean 'ada'"});
  check_refused(with_node("    sends_to: [ada]"), {"c.yaml:4", "itself"});
  check_refused(with_node("    sends_to: [bob]\n  - {name: bob, address: 'localhost:2', sends_to: []}"),
                {"c.yaml:5", "'bob' cannot reach 'ada'"});
  check_refused(with_node("    sends_to: [bob]\n  - {name: bob, address: 'localhost:2'}"),
                {"c.yaml:5", "'bob' has no 'sends_to'"});
  check_refused(with_node("    sends_to: []\noverlay: ring"), {"c.yaml:5", "conflicts"});
  check_refused(with_node("    memory: 8 gigs"), {"c.yaml:4", "memory", "'8 gigs'", "512MiB"});
  check_refused(with_node("    capacity: .nan"), {"c.yaml:4", "capacity"});
  check_refused(with_node("    capacity:"), {"c.yaml:4", "has no value"});
  check_refused(with_node("    threads: 1.5"), {"c.yaml:4", "whole number"});
  check_refused(with_node("tolerate: 4"), {"c.yaml:4", "0 to 3"});
  check_refused(with_node("\tthreads: 1"), {"c.yaml:4", "tab"});
  check_refused(with_node("    threads:\u00a01"), {"c.yaml:4", "no-break space"});
  check_refused(with_node("---\nname: other"), {"c.yaml:5", "second YAML document"});
  check_refused(with_node("    listen: [::1]:1"), {"c.yaml:4", "quotes"});
  check_refused(with_node("    listen: 0.0.0.0:1"), {"c.yaml:2", "keygen", "insecure: true"});
  check_refused(with_node("keys:"), {"c.yaml:4", "no value"});
  for (const std::string destination : {"-oProxyCommand=x", "a b", "$(x)", "a;b"}) {
    check_refused(with_node("    ssh: '" + destination + "'"), {"c.yaml:4", "USER@HOST"});
  }
  check_refused(R"(nodes: [{name: "a\e[2J", address: 'localhost:1'}])", {"'a\\x1b[2J'"});
}

TEST_CASE("aliases can neither loop nor explode") {
  check_refused("nodes: &loop [*loop]", {"nest"});
  check_refused(std::string(5000, '['), {"nest"});
  std::string bomb = "x-0: &a0 [1]\n";
  for (int level = 1; level < 12; ++level) {
    bomb += "x-" + std::to_string(level) + ": &a" + std::to_string(level) + " [";
    for (int copy = 0; copy < 9; ++copy) bomb += "*a" + std::to_string(level - 1) + ",";
    bomb += "1]\n";
  }
  check_refused(bomb, {"aliases"});
}

TEST_CASE("units are read in their usual spellings") {
  CHECK(parse_size("1.5 GiB") == 3U << 29);
  CHECK(parse_size("2g") == 1U << 31);
  CHECK(parse_size("2GB") == 2'000'000'000);
  CHECK(parse_size("1048576") == 1U << 20);
  CHECK(parse_duration("2 min") == 120s);
  CHECK(parse_duration("250ms") == 250ms);
  CHECK(parse_gigaflops("1.5 TFLOP/s") == 1500);
  for (const char* bad : {"8", "-1GiB", "1,5GiB", "inf", "GiB", ""}) CHECK_THROWS_AS(parse_size(bad), InputError);
}

TEST_CASE("malformed addresses are refused") {
  for (const char* bad :
       {"ada", "ada:", ":1", "ada:0", "ada:65536", "::1:7400", "[::1]", "[x]:1", "1.2.3:4", "a b:1", "tcp://a:1"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_address(bad), InputError);
  }
}

}  // namespace prorata
