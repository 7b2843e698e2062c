#include "prorata/client.hpp"

#include <unistd.h>

#include <map>
#include <mutex>

#include "config/cluster.hpp"
#include "sink/catalog.hpp"
#include "sink/local_cluster.hpp"
#include "sink/one_shot.hpp"
#include "sink/status.hpp"
#include "sink/stored.hpp"
#include "wire/codec.hpp"
#include "wire/net/identity.hpp"
#include "wire/net/network.hpp"

namespace prorata {
namespace {

constexpr Duration observer_period = 50ms;
constexpr double local_start_seconds = 60;
constexpr double timeout_seconds_max = 1e8;

Instant now() { return std::chrono::steady_clock::now(); }

}  // namespace

// Runs a session's operations on real sockets, on the calling thread. Between calls nothing of ours runs.
class Client::Driver {
 public:
  Driver(const ClusterConfig& config, std::unique_ptr<LocalCluster> local)
      : local_(std::move(local)),
        cluster_name_(config.name),
        session_({.id = fresh_identity(), .nodes = config.roster().nodes, .tolerate = config.tolerate}) {
    for (const Member& node : session_.settings().nodes) node_at_.emplace(node.address, node_at_.size());
  }

  // `start` makes the operation's task from the session.
  template <typename Start>
  auto run(Start start) {
    if (!is_in_own_process()) throw Error("a client cannot be used after fork(); connect again in the child");
    const std::lock_guard lock(mutex_);
    try {
      auto task = start(session_);
      take_events(now());  // links may have broken since the last call
      session_.begin(task.handle());
      for (Instant observe_at = now() + observer_period;;) {
        const Session::Effects effects = session_.step(now());
        send(effects.send);
        if (task.is_done()) return task.result();
        take_events(std::min(effects.wake_at, observe_at));
        if (now() < observe_at) continue;
        observe_at = now() + observer_period;
        if (observer) observer(session_.activity);
      }
    } catch (...) {
      send(session_.end());  // what the task said as it was destroyed cancels its job
      take_events(now());
      throw;
    }
  }

  template <typename Start>
  Product run_timed(Start start) {
    const Instant started = now();
    Product product = run(start);
    product.report.seconds = to_seconds(now() - started);
    return product;
  }

  [[nodiscard]] bool is_in_own_process() const { return getpid() == process_; }

  std::function<void(const Activity&)> observer;

 private:
  void send(const std::vector<Letter>& letters) {
    const SinkSettings& settings = session_.settings();
    for (const auto& [node, message] : letters) {
      network_.send({.address = settings.nodes[node].address, .route = route_of_sink(settings.id, lane_of(message))},
                    {.header = Bytes::own(encode(message, cluster_name_)), .payload = message.payload});
    }
  }

  void take_events(Instant deadline) {
    for (NetworkEvent& event : network_.wait(deadline)) {
      if (const auto* failed = std::get_if<LinkFailed>(&event)) {
        session_.note_trouble(node_at_.at(failed->link.address), failed->reason);
      } else if (auto* received = std::get_if<Received>(&event)) {
        deliver(node_at_.at(received->link.address), received->frames);
      }
    }
  }

  void deliver(std::size_t node, Frames& frames) {
    try {
      session_.receive(
          {.node = node, .message = decode(frames.header.span(), std::move(frames.payload), cluster_name_)});
    } catch (const Incompatible& error) {
      session_.note_trouble(node, error.what());
    } catch (const Malformed&) {
      return;  // as good as lost, so it will be sent again
    }
  }

  std::unique_ptr<LocalCluster> local_;
  pid_t process_ = getpid();
  std::string cluster_name_;
  std::map<std::string, std::size_t> node_at_;  // by address
  std::mutex mutex_;
  Session session_;
  Network network_;
};

// In a forked child the sockets' threads are gone, and the local agents are the parent's.
void Client::DriverDeleter::operator()(Driver* driver) const {
  if (driver->is_in_own_process()) std::default_delete<Driver>()(driver);
}

const MatrixInfo& StoredMatrix::info() const { return stored_->info; }
const std::vector<std::string>& StoredMatrix::warnings() const { return stored_->warnings; }

Client::Client(Driver* driver) : driver_(driver) {}
Client::Client(Client&& other) noexcept = default;
Client& Client::operator=(Client&& other) noexcept = default;
Client::~Client() = default;

Client Client::connect(const std::filesystem::path& cluster_file) {
  return Client(std::make_unique<Driver>(load_cluster(cluster_file), nullptr).release());
}

Client Client::local(std::size_t agents, const std::filesystem::path& program) {
  auto owned = std::make_unique<LocalCluster>(agents, program);
  const LocalCluster& cluster = *owned;
  Client client(std::make_unique<Driver>(cluster.config(), std::move(owned)).release());
  client.observe([&](const Activity&) { cluster.require_running(); });
  client.wait_until_settled(local_start_seconds);
  client.observe(nullptr);
  return client;
}

Product Client::multiply(const MatrixView& a, const MatrixView& x) {
  return driver_->run_timed([&](Session& session) { return prorata::multiply(session, a, x); });
}

StoredMatrix Client::put(const std::string& name, const MatrixView& a, bool with_transpose) {
  return StoredMatrix(driver_->run([&](Session& session) { return prorata::put(session, name, a, with_transpose); }));
}

StoredMatrix Client::open(const std::string& name) {
  return StoredMatrix(driver_->run([&](Session& session) { return prorata::open(session, name); }));
}

Product Client::multiply(const StoredMatrix& a, const MatrixView& x) {
  return driver_->run_timed([&](Session& session) { return prorata::multiply(session, *a.stored_, x, false); });
}

Product Client::multiply_transposed(const StoredMatrix& a, const MatrixView& x) {
  return driver_->run_timed([&](Session& session) { return prorata::multiply(session, *a.stored_, x, true); });
}

Product Client::get(const StoredMatrix& a) {
  return driver_->run_timed([&](Session& session) { return prorata::get(session, *a.stored_); });
}

std::vector<MatrixInfo> Client::list() { return driver_->run(prorata::list); }

void Client::remove(const std::string& name) {
  driver_->run([&](Session& session) { return prorata::remove(session, name); });
}

void Client::ping() { driver_->run(prorata::ping); }

ClusterStatus Client::status() { return driver_->run(prorata::status); }

ClusterStatus Client::wait_until_settled(double timeout_seconds) {
  if (!(timeout_seconds >= 0)) throw InputError("the time to wait must be a number of seconds, 0 or more");
  const Duration timeout = from_seconds(std::min(timeout_seconds, timeout_seconds_max));
  return driver_->run([&](Session& session) { return prorata::wait_until_settled(session, timeout); });
}

void Client::observe(std::function<void(const Activity&)> observer) { driver_->observer = std::move(observer); }

}  // namespace prorata
