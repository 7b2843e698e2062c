#include "wire/net/network.hpp"

// clang-format off
#include "wire/net/socket.hpp"  // before any other part of Asio
// clang-format on

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <map>

#include "base/limits.hpp"
#include "prorata/error.hpp"
#include "wire/net/dialer.hpp"
#include "wire/net/listener.hpp"
#include "wire/net/timing.hpp"

namespace prorata {
namespace {

constexpr std::size_t links_max = 2 * limits::nodes;  // as many as a sink can need

}  // namespace

struct Network::State {
  Contexts contexts;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> keep_running{contexts.asio.get_executor()};
  std::optional<boost::asio::signal_set> signals;
  Resolver resolver;
  std::optional<Keys> keys;
  std::unique_ptr<Listener> listener;
  std::map<Link, Dialer> dialers;
  std::vector<NetworkEvent> events;
  bool woken = false;

  // NOLINTNEXTLINE(misc-no-recursion): the handler runs later, from the loop
  void await_signal(boost::asio::signal_set& set) {
    set.async_wait([this, &set](boost::system::error_code error, int number) {
      if (error) return;
      events.emplace_back(Signalled{number});
      await_signal(set);
    });
  }

  Dialer& dialer_of(const Link& link) {
    if (dialers.size() >= links_max && !dialers.contains(link)) {
      dialers.erase(std::ranges::min_element(dialers, {}, [](const auto& entry) { return entry.second.last_used(); }));
    }
    return dialers.try_emplace(link, contexts, resolver, keys, link).first->second;
  }

  // Returns when to poll again if no descriptor stirs.
  Instant poll_sockets(Instant now) {
    if (listener) listener->poll(events);
    std::erase_if(dialers,
                  [&](const auto& entry) { return now - entry.second.last_used() > timing::unused_link_lifetime; });
    Instant next = listener && listener->may_have_input() ? now : now + timing::network_sleep_max;
    for (auto& [link, dialer] : dialers) {
      dialer.poll(now, events);
      next = std::min(next, dialer.poll_at(now));
    }
    return next;
  }
};

Network::Network(std::optional<Keys> keys, Resolver resolver, std::size_t io_threads)
    : state_(std::make_unique<State>()) {
  state_->contexts.zmq.set(zmq::ctxopt::io_threads, static_cast<int>(io_threads));
  state_->keys = std::move(keys);
  state_->resolver = std::move(resolver);
}

Network::~Network() = default;

std::vector<Address> Network::listen(const Address& address) {
  state_->listener = std::make_unique<Listener>(state_->contexts, state_->keys);
  std::vector<Address> bound;
  std::string reason;
  for (const Address& numeric : address.is_numeric() ? std::vector{address} : state_->resolver(address)) {
    try {
      state_->listener->bind(numeric);
      bound.push_back(numeric);
    } catch (const zmq::error_t& error) {
      if (error.num() == EADDRINUSE) throw Error("the port is in use; stop what holds it, or choose another");
      reason = error.what();
    }
  }
  if (bound.empty())
    throw Error(reason + "; if that is not an address of this machine, give the node a 'listen' that is");
  return bound;
}

void Network::watch_signals(std::initializer_list<int> numbers) {
  boost::asio::signal_set& set = state_->signals.emplace(state_->contexts.asio);
  for (const int number : numbers) set.add(number);
  state_->await_signal(set);
}

bool Network::replace_allow_list(AllowList listed) {
  std::optional<Keys>& keys = state_->keys;
  if (!keys || keys->listed.digest() == listed.digest()) return false;
  keys->listed = std::move(listed);
  if (state_->listener) state_->listener->hang_up_on_the_unlisted();
  std::erase_if(state_->dialers, [](const auto& entry) { return entry.second.trusts_an_unlisted_key(); });
  return true;
}

std::uint64_t Network::keys_digest() const {
  const std::optional<Keys>& keys = state_->keys;
  return keys ? keys->listed.digest() : 0;
}

Integrity Network::integrity() const { return state_->keys ? Integrity::by_connection : Integrity::by_hash; }

void Network::send(const Link& link, Frames frames) {
  state_->dialer_of(link).send(std::move(frames), std::chrono::steady_clock::now());
}

void Network::keep_open(const Link& link) { state_->dialer_of(link).keep_open(std::chrono::steady_clock::now()); }

void Network::reply(const std::string& route, const Frames& frames) { state_->listener->reply(route, frames); }

std::vector<NetworkEvent> Network::wait(Instant deadline) {
  for (;;) {
    loop().poll();
    const Instant now = std::chrono::steady_clock::now();
    const Instant poll_at = state_->poll_sockets(now);
    if (std::exchange(state_->woken, false) || !state_->events.empty() || now >= deadline) {
      return std::exchange(state_->events, {});
    }
    loop().run_one_until(std::min(deadline, poll_at));
  }
}

boost::asio::io_context& Network::loop() { return state_->contexts.asio; }

void Network::wake() {
  boost::asio::post(state_->contexts.asio, [state = state_.get()] { state->woken = true; });
}

}  // namespace prorata
