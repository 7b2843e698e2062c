#include "wire/net/listener.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "wire/net/timing.hpp"

namespace prorata {
namespace {

constexpr int incoming_queued_max = 512;

// Long replies are also bounded in bytes, or a caller that never reads could pin hundreds of long listings in memory.
constexpr std::size_t long_header_bytes = 16 * kibibyte;
constexpr std::size_t queued_header_bytes_max = 4 * mebibyte;

// Some descriptors must be left for dialling.
int descriptors_for_callers() {
  rlimit limit{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limits::connections, limit.rlim_cur / 4 * 3));
}

Key as_key(const Bytes& raw) {
  std::array<char, 41> text{};
  return raw.size() == 32 ? zmq_z85_encode(text.data(), raw.as<std::uint8_t>(), raw.size()) : "";
}

}  // namespace

Listener::Listener(Contexts& contexts, const std::optional<Keys>& keys)
    : keys_(keys),
      socket_(contexts, zmq::socket_type::router),
      monitor_(contexts, socket_, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL),
      descriptors_max_(descriptors_for_callers()) {
  zmq::socket_t& socket = socket_.zmq();
  configure_tcp(socket, incoming_queued_max);
  socket.set(zmq::sockopt::router_handover, true);  // a peer that dials again replaces its old connection
  socket.set(zmq::sockopt::backlog, 1024);
  socket.set(zmq::sockopt::handshake_ivl, static_cast<int>(timing::incoming_handshake_max / 1ms));
  if (!keys) return;
  // Without a ZAP handler CURVE admits any key, though take() would still refuse its messages for lack of a User-Id.
  handshakes_.emplace(contexts, zmq::socket_type::router).zmq().bind("inproc://zeromq.zap.01");
  socket.set(zmq::sockopt::zap_domain, "prorata");
  socket.set(zmq::sockopt::curve_server, true);
  socket.set(zmq::sockopt::curve_secretkey, keys->own.secret_key);
}

void Listener::bind(const Address& numeric) {
  socket_.zmq().set(zmq::sockopt::ipv6, numeric.text().starts_with('['));
  socket_.zmq().bind("tcp://" + numeric.text());
  port_ = numeric.port;
}

void Listener::poll(std::vector<NetworkEvent>& events) {
  answer_handshakes(events);
  read_monitor(events);
  for (int count = 0; count < incoming_queued_max; ++count) {
    std::optional<Socket::Delivery> delivery = socket_.receive();
    if (!delivery) break;
    take(std::move(*delivery), events);
  }
}

void Listener::reply(const std::string& route, const Frames& frames) {
  if (!has_room_for(route, frames.header)) return;
  const std::array parts{Bytes::own(route), frames.header, frames.payload};
  socket_.send(std::span(parts).first(frames.payload.empty() ? 2 : 3));
}

void Listener::hang_up_on_the_unlisted() {
  for (const auto& [descriptor, key] : callers_) {
    if (keys_ && keys_->listed.holder_of(key) == nullptr) hang_up(descriptor);
  }
}

bool Listener::may_have_input() const {
  return socket_.may_have_input() || monitor_.may_have_input() || (handshakes_ && handshakes_->may_have_input());
}

bool Listener::has_room_for(const std::string& route, const Bytes& header) {
  if (header.size() < long_header_bytes) return true;
  std::erase_if(long_replies_, [](const LongReply& reply) { return reply.header.expired(); });
  std::size_t queued = 0;
  for (const LongReply& reply : long_replies_) queued += reply.route == route ? reply.bytes : 0;
  if (queued >= queued_header_bytes_max) return false;
  long_replies_.push_back({.route = route, .bytes = header.size(), .header = header.share()});
  return true;
}

// The frames are those of ZeroMQ's RFC 27.
void Listener::answer_handshakes(std::vector<NetworkEvent>& events) {
  for (int count = 0; keys_ && handshakes_ && count < incoming_queued_max; ++count) {
    std::optional<Socket::Delivery> request = handshakes_->receive();
    if (!request) return;
    std::vector<Bytes>& frames = request->frames;
    frames.resize(9);
    const Key key = frames[7].text() == "CURVE" ? as_key(frames[8]) : "";
    const bool is_listed = keys_->listed.holder_of(key) != nullptr;
    if (!is_listed)
      events.emplace_back(Refused{fmt::format("a key that is not listed, from {}", printable(frames[5].text()))});
    frames.resize(4);  // route, delimiter, version and request id go back as they came
    frames.insert(frames.end(),
                  {Bytes::own(is_listed ? "200" : "400"), Bytes(), Bytes::own(is_listed ? key : ""), Bytes()});
    handshakes_->send(frames);
  }
}

void Listener::read_monitor(std::vector<NetworkEvent>& events) {
  for (int count = 0; count < incoming_queued_max; ++count) {
    const std::optional<Monitor::Report> report = monitor_.next();
    if (!report) return;
    if (report->event != ZMQ_EVENT_ACCEPTED) {
      events.emplace_back(Refused{keys_
                                      ? "a handshake without a key, or with a wrong public key for this node"
                                      : "a handshake that failed; the caller may use keys, which this agent does not"});
    } else if (report->value >= descriptors_max_) {  // descriptors are given out lowest first, so this is a count
      hang_up(report->value);
      events.emplace_back(
          Refused{fmt::format("a connection beyond the limit of {} open descriptors", descriptors_max_)});
    } else {
      callers_[report->value].clear();
    }
  }
}

void Listener::take(Socket::Delivery delivery, std::vector<NetworkEvent>& events) {
  std::vector<Bytes>& frames = delivery.frames;
  frames.resize(3);
  Received received{.link = {.to = {}, .route = std::string(frames[0].text())},
                    .frames = {.header = frames[1], .payload = frames[2]},
                    .holder = {}};
  if (keys_) {
    const char* key = zmq_msg_gets(delivery.last->handle(), "User-Id");
    const int descriptor = zmq_msg_get(delivery.last->handle(), ZMQ_SRCFD);
    const KeyHolder* holder = key != nullptr ? keys_->listed.holder_of(key) : nullptr;
    if (holder == nullptr) {
      hang_up(descriptor);
      events.emplace_back(Refused{"a key that is no longer listed"});
      return;
    }
    received.holder = *holder;
    received.key = key;
    received.is_read_only = keys_->listed.is_read_only(received.key);
    callers_[descriptor] = key;
  }
  events.emplace_back(std::move(received));
}

// ZeroMQ cannot close a single connection, so this shuts its descriptor down. If that was reused, the caller redials.
void Listener::hang_up(int descriptor) const {
  sockaddr_in6 local{};  // the port is at the same place in either family
  socklen_t size = sizeof(local);
  auto* generic = reinterpret_cast<sockaddr*>(&local);
  const bool is_accepted =
      getpeername(descriptor, generic, &size) == 0 && getsockname(descriptor, generic, &size) == 0 &&
      (local.sin6_family == AF_INET || local.sin6_family == AF_INET6) && ntohs(local.sin6_port) == port_;
  if (is_accepted) shutdown(descriptor, SHUT_RDWR);
}

}  // namespace prorata
