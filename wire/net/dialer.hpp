#pragma once

#include <deque>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "wire/net/network.hpp"
#include "wire/net/socket.hpp"

namespace prorata {

// One outgoing link. It makes a new socket for every attempt, because ZeroMQ's own reconnection resolves
// names on its I/O thread, tries only the first address, and stops for good after a protocol error.
class Dialer {
 public:
  Dialer(Contexts& contexts, const Resolver& resolver, Link link);
  Dialer(const Dialer&) = delete;
  Dialer& operator=(const Dialer&) = delete;
  ~Dialer();

  void send(Frames frames, Instant now);
  void poll(Instant now, std::vector<NetworkEvent>& events);

  [[nodiscard]] Instant poll_at(Instant now) const;
  [[nodiscard]] Instant last_used() const { return last_used_; }

 private:
  void begin_attempt(Instant now);
  void take_resolution(Instant now, std::vector<NetworkEvent>& events);
  void connect_to_next(Instant now);
  void read_monitor(Instant now, std::vector<NetworkEvent>& events);
  void fail(const std::string& reason, Instant now, std::vector<NetworkEvent>& events);
  void close();
  void transmit(const Frames& frames);

  Contexts& contexts_;
  const Resolver& resolver_;
  Link link_;
  Address address_;
  std::future<std::vector<Address>> resolution_;
  std::deque<Address> untried_;
  std::unique_ptr<Socket> socket_;
  std::unique_ptr<Socket> monitor_;
  bool is_up_ = false;
  std::deque<Frames> waiting_;  // for the link to come up
  Instant due_;                 // with a socket, when its handshake must be done; without, the next attempt
  Duration backoff_{};
  Instant last_used_;
};

}  // namespace prorata
