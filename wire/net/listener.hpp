#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "wire/net/network.hpp"
#include "wire/net/socket.hpp"

namespace prorata {

// An agent's listening port. With keys it admits only listed keys, and checks the list again for every message.
class Listener {
 public:
  // The contents of `keys` may change later, but not whether it has a value.
  Listener(Contexts& contexts, const std::optional<Keys>& keys);

  void bind(const Address& numeric);  // throws zmq::error_t
  void poll(std::vector<NetworkEvent>& events);
  void reply(const std::string& route, const Frames& frames);
  void hang_up_on_the_unlisted();  // also on callers whose key is unknown because they have sent nothing yet

  [[nodiscard]] bool may_have_input() const;

 private:
  struct LongReply {
    std::string route;
    std::size_t bytes = 0;
    std::weak_ptr<void> header;  // expires when ZeroMQ has sent it
  };

  [[nodiscard]] bool has_room_for(const std::string& route, const Bytes& header);
  void answer_handshakes(std::vector<NetworkEvent>& events);
  void read_monitor(std::vector<NetworkEvent>& events);
  void take(Socket::Delivery delivery, std::vector<NetworkEvent>& events);
  void hang_up(int descriptor) const;

  const std::optional<Keys>& keys_;
  std::optional<Socket> handshakes_;  // ZAP
  Socket socket_;
  Monitor monitor_;
  std::uint16_t port_ = 0;
  int descriptors_max_;
  std::map<int, Key> callers_;  // by descriptor, which may have been closed since
  std::vector<LongReply> long_replies_;
};

}  // namespace prorata
