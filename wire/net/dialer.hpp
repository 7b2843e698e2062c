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
  Dialer(Contexts& contexts, const Resolver& resolver, const std::optional<Keys>& keys, Link link);
  Dialer(const Dialer&) = delete;
  Dialer& operator=(const Dialer&) = delete;
  ~Dialer();

  void send(Frames frames, Instant now);
  void keep_open(Instant now);
  void poll(Instant now, std::vector<NetworkEvent>& events);

  [[nodiscard]] Instant poll_at(Instant now) const;
  [[nodiscard]] Instant last_used() const { return last_used_; }
  [[nodiscard]] bool trusts_an_unlisted_key() const;

 private:
  void begin_attempt(Instant now, std::vector<NetworkEvent>& events);
  void take_resolution(Instant now, std::vector<NetworkEvent>& events);
  void connect_to_next(Instant now, std::vector<NetworkEvent>& events);
  void connect(const Address& numeric);
  void read_monitor(Instant now, std::vector<NetworkEvent>& events);
  void fail(const std::string& reason, Instant now, std::vector<NetworkEvent>& events,
            Trouble trouble = Trouble::unreachable);
  void give_up(const std::string& reason, Duration backoff_limit, Instant now, std::vector<NetworkEvent>& events,
               Trouble trouble = Trouble::unreachable);
  void close();
  void transmit(const Frames& frames);

  Contexts& contexts_;
  const Resolver& resolver_;
  const std::optional<Keys>& keys_;
  Link link_;
  Key server_key_;
  Address address_;
  std::future<std::vector<Address>> resolution_;
  std::deque<Address> untried_;
  std::unique_ptr<Socket> socket_;
  std::unique_ptr<Monitor> monitor_;
  bool is_up_ = false;
  bool is_wanted_ = false;      // it has been used since it last failed, and so is to be dialled
  std::deque<Frames> waiting_;  // for the link to come up
  Instant due_;                 // with a socket, when its handshake must be done; without, the next attempt
  Duration backoff_{};
  Instant last_used_;
};

}  // namespace prorata
