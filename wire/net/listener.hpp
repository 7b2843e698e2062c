#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "wire/net/network.hpp"
#include "wire/net/socket.hpp"

namespace prorata {

// An agent's one port. With keys it admits only listed ones, and looks at the list again for every message in
// either direction, so that taking a key off it ends what its holder has open.
class Listener {
 public:
  // `keys` may change, but not come or go.
  Listener(Contexts& contexts, const std::optional<Keys>& keys);

  void bind(const Address& numeric);  // throws zmq::error_t
  void poll(Instant now, std::vector<NetworkEvent>& events);
  void reply(const std::string& route, const Frames& frames);
  void hang_up_on_the_unlisted();

  [[nodiscard]] bool may_have_input() const;

 private:
  struct Caller {
    Key key;
    int descriptor = -1;
    Instant heard;
  };

  void answer_handshakes(std::vector<NetworkEvent>& events);
  void read_monitor(std::vector<NetworkEvent>& events);
  void take(Socket::Delivery delivery, Instant now, std::vector<NetworkEvent>& events);
  void hang_up(int descriptor) const;

  const std::optional<Keys>& keys_;
  std::optional<Socket> handshakes_;  // ZAP
  Socket socket_;
  Monitor monitor_;
  std::uint16_t port_ = 0;
  int descriptors_max_;
  std::map<std::string, Caller> callers_;  // by route; kept only with keys
  Instant sweep_at_;
};

}  // namespace prorata
