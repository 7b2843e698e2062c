#pragma once

// clang-format off
#include <utility>  // Asio 1.74 forgets to include it
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
// clang-format on

#include <memory>
#include <optional>
#include <span>
#include <vector>
#include <zmq.hpp>

#include "base/bytes.hpp"

namespace prorata {

struct Contexts {
  boost::asio::io_context asio{1};
  zmq::context_t zmq{1, 32768};  // each link takes three sockets
  std::size_t bulk_links = 0;    // that have been dialled
};

// A ZeroMQ socket that wakes the Asio loop. Its descriptor signals only changes, so the socket is taken to
// have input after every wake-up and every send, until a receive finds none.
class Socket {
 public:
  Socket(Contexts& contexts, zmq::socket_type type);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  [[nodiscard]] zmq::socket_t& zmq() { return socket_; }

  // Sends the frames as one message, without copying large ones; drops it if the queue is full.
  void send(std::span<const Bytes> frames);

  struct Delivery {
    std::vector<Bytes> frames;
    std::shared_ptr<zmq::message_t> last;  // has the connection's properties
  };

  std::optional<Delivery> receive();

  [[nodiscard]] bool may_have_input() const { return watch_->may_have_input; }

 private:
  struct Watch {
    bool may_have_input = true;
    bool is_armed = false;
  };

  void arm();

  zmq::socket_t socket_;
  boost::asio::posix::stream_descriptor descriptor_;
  std::shared_ptr<Watch> watch_ = std::make_shared<Watch>();  // the handler may outlive the socket
};

// Reports what happens to another socket's connections. It must be destroyed before that socket.
class Monitor {
 public:
  struct Report {
    std::uint16_t event = 0;
    int value = 0;  // for most events, the connection's descriptor
  };

  Monitor(Contexts& contexts, Socket& watched, int events);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

  std::optional<Report> next();
  [[nodiscard]] bool may_have_input() const { return reader_.may_have_input(); }

 private:
  Socket& watched_;
  Socket reader_;
};

// The options of every TCP socket, with a bound of `queued_max` messages for each peer.
void configure_tcp(zmq::socket_t& socket, int queued_max);

}  // namespace prorata
