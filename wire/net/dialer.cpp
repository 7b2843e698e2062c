#include "wire/net/dialer.hpp"

#include <fmt/format.h>

#include <system_error>

#include "prorata/error.hpp"
#include "wire/net/routes.hpp"
#include "wire/net/timing.hpp"

namespace prorata {
namespace {

constexpr int sends_queued_max = 128;
constexpr std::size_t waiting_max = 32;
constexpr int connect_timeout_ms = 1200;  // time for one repeated SYN
constexpr int farewell_linger_ms = 200;

constexpr int watched_events =
    ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_CLOSED | ZMQ_EVENT_DISCONNECTED;

std::string reason_for(int event, bool was_up, bool has_keys) {
  if (event == ZMQ_EVENT_CLOSED) return "nothing accepts connections there";
  if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
    return "it refused the key; copy this client's .public file there and reload it";
  if (was_up) return "the connection broke";
  return has_keys
             ? "the handshake failed; it may be the key: check that both sides have the same .public files"
             : "the handshake failed; it may be the key, as this cluster file names no 'keys', or it is not an agent";
}

}  // namespace

Dialer::Dialer(Contexts& contexts, const Resolver& resolver, const std::optional<Keys>& keys, Link link)
    : contexts_(contexts),
      resolver_(resolver),
      keys_(keys),
      link_(std::move(link)),
      address_(parse_address(link_.to.address)) {}

Dialer::~Dialer() {
  // Lets a last message out, such as the one that cancels an interrupted job.
  if (is_up_) zmq_setsockopt(socket_->zmq().handle(), ZMQ_LINGER, &farewell_linger_ms, sizeof(farewell_linger_ms));
  close();
}

void Dialer::keep_open(Instant now) {
  last_used_ = now;
  is_wanted_ = true;
}

void Dialer::send(Frames frames, Instant now) {
  keep_open(now);
  if (is_up_) {
    transmit(frames);
    return;
  }
  if (waiting_.size() == waiting_max) waiting_.pop_front();
  waiting_.push_back(std::move(frames));
}

void Dialer::poll(Instant now, std::vector<NetworkEvent>& events) {
  if (!socket_ && !resolution_.valid() && is_wanted_ && now >= due_) begin_attempt(now, events);
  if (resolution_.valid()) take_resolution(now, events);
  for (int count = 0; socket_ && count < sends_queued_max; ++count) {
    std::optional<Socket::Delivery> delivery = socket_->receive();
    if (!delivery) break;
    delivery->frames.resize(2);
    events.emplace_back(Received{.link = link_,
                                 .frames = {.header = delivery->frames[0], .payload = delivery->frames[1]},
                                 .holder = keys_ ? std::optional(KeyHolder::node(link_.to.name)) : std::nullopt});
  }
  read_monitor(now, events);
  if (socket_ && !is_up_ && now >= due_) fail("it accepts connections but does not answer", now, events);
}

Instant Dialer::poll_at(Instant now) const {
  if (resolution_.valid()) return now + timing::resolution_poll_period;
  if (socket_ && (socket_->may_have_input() || monitor_->may_have_input())) return now;
  return is_up_ || (!socket_ && !is_wanted_) ? never : due_;
}

bool Dialer::trusts_an_unlisted_key() const {
  const KeyHolder* holder = keys_ ? keys_->listed.holder_of(server_key_) : nullptr;
  return keys_ && (holder == nullptr || *holder != KeyHolder::node(link_.to.name));
}

void Dialer::begin_attempt(Instant now, std::vector<NetworkEvent>& events) {
  if (keys_) {
    const KeyHolder node = KeyHolder::node(link_.to.name);
    const Key* key = keys_->listed.key_of(node);
    if (key == nullptr) {
      fail(fmt::format("its key is missing or damaged; copy {} into the 'keys' folder",
                       node.file_name(Half::public_key)),
           now, events, Trouble::keys);
      return;
    }
    server_key_ = *key;
  }
  if (address_.is_numeric()) {
    untried_ = {address_};
    connect_to_next(now, events);
    return;
  }
  try {
    resolution_ = resolve_in_background(resolver_, address_);
  } catch (const std::system_error& error) {
    fail(fmt::format("this process cannot start a thread to resolve the name: {}", error.what()), now, events);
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
  connect_to_next(now, events);
}

void Dialer::connect_to_next(Instant now, std::vector<NetworkEvent>& events) {
  try {
    connect(untried_.front());
    untried_.pop_front();
    due_ = now + timing::handshake_max;
  } catch (const zmq::error_t& error) {  // for example when incoming connections have used up all descriptors
    give_up(fmt::format("this process cannot open a connection: {}", error.what()), timing::redial_max, now, events);
  }
}

void Dialer::connect(const Address& numeric) {
  const std::string target = numeric.text();
  socket_ = std::make_unique<Socket>(contexts_, zmq::socket_type::dealer);
  zmq::socket_t& socket = socket_->zmq();
  configure_tcp(socket, sends_queued_max);
  socket.set(zmq::sockopt::ipv6, target.starts_with('['));
  socket.set(zmq::sockopt::reconnect_ivl, -1);
  socket.set(zmq::sockopt::connect_timeout, connect_timeout_ms);
  if (!link_.route.empty()) socket.set(zmq::sockopt::routing_id, link_.route);
  if (keys_) {
    // Left to itself, ZeroMQ gives nearly all connections that are made at once to the same thread.
    const auto threads = static_cast<std::size_t>(contexts_.zmq.get(zmq::ctxopt::io_threads));
    if (is_bulk_route(link_.route))
      socket.set(zmq::sockopt::affinity, std::uint64_t{1} << (contexts_.bulk_links++ % threads));
    socket.set(zmq::sockopt::curve_serverkey, server_key_);
    socket.set(zmq::sockopt::curve_publickey, keys_->own.public_key);
    socket.set(zmq::sockopt::curve_secretkey, keys_->own.secret_key);
  }
  monitor_ = std::make_unique<Monitor>(contexts_, *socket_, watched_events);
  socket.connect("tcp://" + target);
}

void Dialer::read_monitor(Instant now, std::vector<NetworkEvent>& events) {
  while (monitor_) {
    const std::optional<Monitor::Report> report = monitor_->next();
    if (!report) return;
    if (report->event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      is_up_ = true;
      untried_.clear();
      backoff_ = {};
      for (const Frames& waiting : std::exchange(waiting_, {})) transmit(waiting);
    } else {
      const bool was_in_handshake = report->event != ZMQ_EVENT_CLOSED && !is_up_;
      fail(reason_for(report->event, is_up_, keys_.has_value()), now, events,
           was_in_handshake ? Trouble::keys : Trouble::unreachable);
    }
  }
}

void Dialer::fail(const std::string& reason, Instant now, std::vector<NetworkEvent>& events, Trouble trouble) {
  if (untried_.empty()) {
    give_up(reason, socket_ && !link_.route.empty() ? timing::sink_redial_max : timing::redial_max, now, events,
            trouble);
  } else {
    close();
    connect_to_next(now, events);
  }
}

void Dialer::give_up(const std::string& reason, Duration backoff_limit, Instant now, std::vector<NetworkEvent>& events,
                     Trouble trouble) {
  close();
  untried_.clear();
  waiting_.clear();
  is_wanted_ = false;
  backoff_ = std::clamp(2 * backoff_, timing::redial_min, backoff_limit);
  due_ = now + backoff_;
  events.emplace_back(LinkFailed{.link = link_, .reason = reason, .trouble = trouble});
}

void Dialer::close() {
  monitor_.reset();
  socket_.reset();
  is_up_ = false;
}

void Dialer::transmit(const Frames& frames) {
  const std::array parts{frames.header, frames.payload};
  socket_->send(std::span(parts).first(frames.payload.empty() ? 1 : 2));
}

}  // namespace prorata
