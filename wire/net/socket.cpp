#include "wire/net/socket.hpp"

#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/limits.hpp"

namespace prorata {
namespace {

constexpr std::size_t copied_bytes_max = 2048;  // below this a copy is cheaper than sharing
constexpr std::size_t frames_max = 9;           // as in a ZAP request; a message of ours has three at most

template <typename Call>
auto despite_signals(Call call) {
  for (;;) {
    try {
      return call();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw;
    }
  }
}

zmq::message_t to_message(const Bytes& bytes) {
  if (bytes.size() <= copied_bytes_max) return {bytes.data(), bytes.size()};
  const auto release = [](void* /*data*/, void* owner) { std::default_delete<Bytes>()(static_cast<Bytes*>(owner)); };
  return {bytes.data(), bytes.size(), release, std::make_unique<Bytes>(bytes).release()};
}

}  // namespace

Socket::Socket(Contexts& contexts, zmq::socket_type type)
    : socket_(contexts.zmq, type), descriptor_(contexts.asio, socket_.get(zmq::sockopt::fd)) {
  socket_.set(zmq::sockopt::linger, 0);
}

Socket::~Socket() { descriptor_.release(); }  // ZeroMQ owns it

void Socket::send(std::span<const Bytes> frames) {
  watch_->may_have_input = true;
  for (const Bytes& frame : frames) {
    zmq::message_t message = to_message(frame);
    const auto flags =
        zmq::send_flags::dontwait | (&frame == &frames.back() ? zmq::send_flags::none : zmq::send_flags::sndmore);
    if (!despite_signals([&] { return socket_.send(message, flags); })) return;
  }
}

std::optional<Socket::Delivery> Socket::receive() {
  if (!watch_->may_have_input) return std::nullopt;
  Delivery delivery;
  for (bool more = true; more;) {
    auto& message = delivery.last = std::make_shared<zmq::message_t>();
    if (!despite_signals([&] { return socket_.recv(*message, zmq::recv_flags::dontwait); })) {
      arm();
      return std::nullopt;
    }
    more = message->more();
    const std::span range(message->data<std::byte>(), message->size());
    if (delivery.frames.size() < frames_max) delivery.frames.emplace_back(message, range);
  }
  return delivery;
}

void Socket::arm() {
  watch_->may_have_input = false;
  if (std::exchange(watch_->is_armed, true)) return;
  descriptor_.async_wait(boost::asio::posix::descriptor_base::wait_read, [watch = watch_](boost::system::error_code) {
    *watch = {.may_have_input = true, .is_armed = false};
  });
}

Monitor::Monitor(Contexts& contexts, Socket& watched, int events)
    : watched_(watched), reader_(contexts, zmq::socket_type::pair) {
  static std::atomic<std::uint64_t> count = 0;
  const std::string endpoint = "inproc://monitor-" + std::to_string(++count);
  reader_.zmq().set(zmq::sockopt::rcvhwm, 0);  // a full queue would block ZeroMQ's I/O thread
  if (zmq_socket_monitor(watched.zmq().handle(), endpoint.c_str(), events) != 0) throw zmq::error_t();
  reader_.zmq().connect(endpoint);
}

// A monitor without a reader would block ZeroMQ's I/O thread, so monitoring stops first.
Monitor::~Monitor() { zmq_socket_monitor(watched_.zmq().handle(), nullptr, 0); }

std::optional<Monitor::Report> Monitor::next() {
  const std::optional<Socket::Delivery> delivery = reader_.receive();
  if (!delivery) return std::nullopt;
  Report report;
  const std::byte* fields = delivery->frames.front().data();
  std::memcpy(&report.event, fields, sizeof(report.event));
  std::memcpy(&report.value, fields + sizeof(report.event), sizeof(report.value));
  return report;
}

void configure_tcp(zmq::socket_t& socket, int queued_max) {
  socket.set(zmq::sockopt::sndhwm, queued_max);
  socket.set(zmq::sockopt::rcvhwm, queued_max);
  socket.set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(limits::frame_bytes));
  // TCP's own back-off would keep a link down long after a partition has ended; a new connection does not.
  socket.set(zmq::sockopt::tcp_maxrt, 4000);
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, 60);
}

}  // namespace prorata
