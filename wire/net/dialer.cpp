#include "wire/net/dialer.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "prorata/error.hpp"

namespace prorata {
namespace {

constexpr int queued_max = 128;
constexpr std::size_t waiting_max = 32;
constexpr int connect_timeout_ms = 1200;  // time for one repeated SYN
constexpr Duration handshake_timeout = 4s;
constexpr Duration backoff_min = 20ms;
constexpr Duration backoff_max = 400ms;
constexpr Duration sink_backoff_max = 50ms;  // somebody is waiting to learn whether the agent is back
constexpr Duration resolution_poll_period = 10ms;
constexpr int farewell_linger_ms = 200;

constexpr int watched_events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_CLOSED | ZMQ_EVENT_DISCONNECTED;

std::string unique_monitor_endpoint() {
  static std::atomic<std::uint64_t> count = 0;
  return fmt::format("inproc://monitor-{}", ++count);
}

}  // namespace

Dialer::Dialer(Contexts& contexts, const Resolver& resolver, Link link)
    : contexts_(contexts), resolver_(resolver), link_(std::move(link)), address_(parse_address(link_.address)) {}

Dialer::~Dialer() {
  // Lets a last message out, such as the one that cancels an interrupted job.
  if (is_up_) zmq_setsockopt(socket_->zmq().handle(), ZMQ_LINGER, &farewell_linger_ms, sizeof(farewell_linger_ms));
  close();
}

void Dialer::send(Frames frames, Instant now) {
  last_used_ = now;
  if (is_up_) {
    transmit(frames);
    return;
  }
  if (waiting_.size() == waiting_max) waiting_.pop_front();
  waiting_.push_back(std::move(frames));
}

void Dialer::poll(Instant now, std::vector<NetworkEvent>& events) {
  if (!socket_ && !resolution_.valid() && !waiting_.empty() && now >= due_) begin_attempt(now);
  if (resolution_.valid()) take_resolution(now, events);
  for (int count = 0; socket_ && count < queued_max; ++count) {
    std::optional<std::vector<Bytes>> frames = socket_->receive();
    if (!frames) break;
    frames->resize(2);
    events.emplace_back(Received{.link = link_, .frames = {.header = frames->front(), .payload = frames->back()}});
  }
  read_monitor(now, events);
  if (socket_ && !is_up_ && now >= due_) fail("it accepts connections but does not answer", now, events);
}

Instant Dialer::poll_at(Instant now) const {
  if (resolution_.valid()) return now + resolution_poll_period;
  if (socket_ && (socket_->may_have_input() || monitor_->may_have_input())) return now;
  return is_up_ || (!socket_ && waiting_.empty()) ? never : due_;
}

void Dialer::begin_attempt(Instant now) {
  if (address_.is_numeric()) {
    untried_ = {address_};
    connect_to_next(now);
  } else {
    resolution_ = resolve_in_background(resolver_, address_);
  }
}

void Dialer::take_resolution(Instant now, std::vector<NetworkEvent>& events) {
  if (resolution_.wait_for(0s) != std::future_status::ready) return;
  try {
    const std::vector<Address> found = resolution_.get();
    untried_.assign(found.begin(), found.end());
  } catch (const Error& error) {
    fail(error.what(), now, events);
    return;
  }
  connect_to_next(now);
}

void Dialer::connect_to_next(Instant now) {
  const std::string target = untried_.front().text();
  untried_.pop_front();
  socket_ = std::make_unique<Socket>(contexts_, zmq::socket_type::dealer);
  zmq::socket_t& socket = socket_->zmq();
  configure_tcp(socket, queued_max);
  socket.set(zmq::sockopt::ipv6, target.starts_with('['));
  socket.set(zmq::sockopt::reconnect_ivl, -1);
  socket.set(zmq::sockopt::connect_timeout, connect_timeout_ms);
  if (!link_.route.empty()) socket.set(zmq::sockopt::routing_id, link_.route);

  const std::string endpoint = unique_monitor_endpoint();
  monitor_ = std::make_unique<Socket>(contexts_, zmq::socket_type::pair);
  if (zmq_socket_monitor(socket.handle(), endpoint.c_str(), watched_events) != 0) throw zmq::error_t();
  monitor_->zmq().connect(endpoint);
  socket.connect("tcp://" + target);
  due_ = now + handshake_timeout;
}

void Dialer::read_monitor(Instant now, std::vector<NetworkEvent>& events) {
  while (monitor_) {
    const std::optional<std::vector<Bytes>> frames = monitor_->receive();
    if (!frames) return;
    std::uint16_t event = 0;
    std::memcpy(&event, frames->front().data(), sizeof(event));
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      is_up_ = true;
      untried_.clear();
      backoff_ = {};
      for (const Frames& waiting : std::exchange(waiting_, {})) transmit(waiting);
    } else if (event == ZMQ_EVENT_CLOSED) {
      fail("nothing accepts connections there", now, events);
    } else {
      fail(is_up_ ? "the connection broke" : "what listens there is not an agent", now, events);
    }
  }
}

void Dialer::fail(const std::string& reason, Instant now, std::vector<NetworkEvent>& events) {
  const bool is_urgent = socket_ && !link_.route.empty();
  close();
  if (!untried_.empty()) {
    connect_to_next(now);
    return;
  }
  waiting_.clear();
  backoff_ = std::clamp(2 * backoff_, backoff_min, is_urgent ? sink_backoff_max : backoff_max);
  due_ = now + backoff_;
  events.emplace_back(LinkFailed{.link = link_, .reason = reason});
}

void Dialer::close() {
  // A monitor without a reader would block ZeroMQ's I/O thread.
  if (socket_) zmq_socket_monitor(socket_->zmq().handle(), nullptr, 0);
  monitor_.reset();
  socket_.reset();
  is_up_ = false;
}

void Dialer::transmit(const Frames& frames) {
  const std::array parts{frames.header, frames.payload};
  socket_->send(std::span(parts).first(frames.payload.empty() ? 1 : 2));
}

}  // namespace prorata
