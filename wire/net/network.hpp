#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/address.hpp"
#include "base/bytes.hpp"
#include "base/time.hpp"
#include "wire/codec.hpp"
#include "wire/messages.hpp"
#include "wire/net/keys.hpp"
#include "wire/net/resolve.hpp"
#include "wire/trouble.hpp"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}  // namespace boost::asio

namespace prorata {

struct Frames {
  Bytes header;
  Bytes payload;
};

// A connection that this process dials. The listener knows it by `route`, or makes a route up if that is empty.
struct Link {
  Contact to;
  std::string route;

  auto operator<=>(const Link&) const = default;
};

// An incoming message. If the peer dialled this process, `link` has only a route.
struct Received {
  Link link;
  Frames frames;
  std::optional<KeyHolder> holder;  // whose key the connection proved; none in a cluster without keys
  Key key{};                        // of a caller, as is is_read_only
  bool is_read_only = false;

  [[nodiscard]] bool is_from_caller() const { return link.to.address.empty(); }
};

struct Refused {
  std::string what;
};

struct LinkFailed {
  Link link;
  std::string reason;
  Trouble trouble = Trouble::unreachable;
};

struct Signalled {
  int number = 0;
};

using NetworkEvent = std::variant<Received, Refused, LinkFailed, Signalled>;

// All of a process's ZeroMQ sockets, on one Asio loop that runs inside wait(). Sending never blocks: what
// cannot be queued within a fixed bound is dropped, and the protocol sends it again.
class Network {
 public:
  // With keys, every connection in either direction is CURVE.
  explicit Network(std::optional<Keys> keys = {}, Resolver resolver = resolve_with_system, std::size_t io_threads = 1);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  // Binds every local address that `address` stands for, and returns those. Throws Error if there is none,
  // or if the port is taken.
  std::vector<Address> listen(const Address& address);
  void watch_signals(std::initializer_list<int> numbers);

  // Ends the connections of whoever is not on the new list. Returns whether it differs from the old one.
  bool replace_allow_list(AllowList listed);
  [[nodiscard]] std::uint64_t keys_digest() const;  // 0 without keys

  [[nodiscard]] Integrity integrity() const;

  // Dials on first use and again after a failure. A link that is not used is closed after a while.
  void send(const Link& link, Frames frames);
  void keep_open(const Link& link);  // uses a link without sending, for the sake of what is to arrive on it
  void reply(const std::string& route, const Frames& frames);

  // Returns all that has happened, as soon as anything has, or on wake(), or at the deadline.
  std::vector<NetworkEvent> wait(Instant deadline);

  // For whatever else is to run inside wait().
  [[nodiscard]] boost::asio::io_context& loop();

  // The only member that other threads may call.
  void wake();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prorata
