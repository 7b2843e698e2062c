#include "wire/net/network.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <future>
#include <set>

#include "prorata/error.hpp"
#include "wire/net/reserved_port.hpp"
#include "wire/net/routes.hpp"

namespace prorata {
namespace {

Instant now() { return std::chrono::steady_clock::now(); }

// A listener on loopback, and a dialer whose names resolve as the test says.
class Pair {
 public:
  explicit Pair(Resolver resolver) : dialer_({}, std::move(resolver)) {
    listener_.listen({.host = "127.0.0.1", .port = port_.number()});
  }

  // Keeps sending each host its own name, until the listener has got `awaited`.
  bool reaches(const std::vector<std::string>& hosts, const std::string& awaited) {
    for (const Instant deadline = now() + 30s; !arrived.contains(awaited) && now() < deadline;) {
      for (const std::string& host : hosts) {
        dialer_.send({.to = {.name = host, .address = Address{host, port_.number()}.text()}, .route = ""},
                     {.header = Bytes::own(host), .payload = {}});
      }
      for (const NetworkEvent& event : dialer_.wait(now() + 5ms)) {
        if (const auto* failed = std::get_if<LinkFailed>(&event)) failures.insert(failed->reason);
      }
      for (const NetworkEvent& event : listener_.wait(now())) {
        arrived.emplace(std::get<Received>(event).frames.header.text());
      }
    }
    return arrived.contains(awaited);
  }

  std::set<std::string> arrived;
  std::set<std::string> failures;

 private:
  ReservedPort port_;
  Network listener_;
  Network dialer_;
};

}  // namespace

TEST_CASE("a name that resolves slowly stalls no other link") {
  std::promise<void> answer;
  Pair pair([answered = answer.get_future().share()](const Address& address) {
    if (address.host == "slow") answered.wait();
    return std::vector<Address>{{"127.0.0.1", address.port}};
  });
  CHECK(pair.reaches({"slow", "quick"}, "quick"));
  CHECK_FALSE(pair.arrived.contains("slow"));
  answer.set_value();
  CHECK(pair.reaches({"slow"}, "slow"));
}

TEST_CASE("a name that resolves late is tried again") {
  Pair pair([calls = std::make_shared<std::atomic<int>>()](const Address& address) {
    if (++*calls < 3) throw Error("not yet");
    return std::vector<Address>{{"127.0.0.1", address.port}};
  });
  CHECK(pair.reaches({"late"}, "late"));
  CHECK(pair.failures == std::set<std::string>{"not yet"});
}

TEST_CASE("every address of a name is tried before its link counts as failed") {
  Pair pair(
      [](const Address& address) { return std::vector<Address>{{"::1", address.port}, {"127.0.0.1", address.port}}; });
  CHECK(pair.reaches({"both"}, "both"));
  CHECK(pair.failures.empty());
}

TEST_CASE("a client with ever new sinks does not make an agent forget another client's") {
  SinkRoutes routes;
  const OwnRoutes own;
  routes.note(1, own.of(Lane::control), "victim");
  for (std::uint64_t sink = 2; sink < 3 + SinkRoutes::sinks_per_key_max; ++sink) routes.note(sink, "cx", "flooder");
  CHECK(routes.to(1, Lane::bulk) == own.of(Lane::bulk));
  CHECK(routes.to(2, Lane::control) == std::nullopt);
  CHECK(routes.to(3, Lane::control) == "cx");
}

}  // namespace prorata
