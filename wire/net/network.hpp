#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"
#include "config/address.hpp"
#include "wire/messages.hpp"
#include "wire/net/resolve.hpp"

namespace prorata {

struct Frames {
  Bytes header;
  Bytes payload;
};

// A connection that this process dials. The listener knows it by `route`, or by one of its own if that is empty.
struct Link {
  std::string address;
  std::string route;

  auto operator<=>(const Link&) const = default;
};

// The route under which a sink dials, so that an agent can address it with no table to keep.
std::string route_of_sink(std::uint64_t sink, Lane lane);

// From a link that this process dialled, or else (with an empty address) from one that dialled it.
struct Received {
  Link link;
  Frames frames;
};

struct LinkFailed {
  Link link;
  std::string reason;
};

struct Signalled {
  int number = 0;
};

using NetworkEvent = std::variant<Received, LinkFailed, Signalled>;

// All of a process's ZeroMQ sockets, on one Asio loop that runs inside wait(). Sending never blocks: what
// cannot be queued within a fixed bound is dropped, and the protocol sends it again.
class Network {
 public:
  explicit Network(Resolver resolver = resolve_with_system);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  // Binds every local address that `address` stands for, and returns those. Throws Error if there is none,
  // or if the port is taken.
  std::vector<Address> listen(const Address& address);
  void watch_signals(std::initializer_list<int> numbers);

  // Dials on first use and again after a failure. A link that is not used is closed after a while.
  void send(const Link& link, Frames frames);
  void reply(const std::string& route, const Frames& frames);

  // Returns all that has happened, as soon as anything has, or on wake(), or at the deadline.
  std::vector<NetworkEvent> wait(Instant deadline);

  // The only member that other threads may call.
  void wake();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prorata
