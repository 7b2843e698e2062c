#include "prorata/client.hpp"

#include <utility>

#include "base/mappings.hpp"
#include "base/system/threads.hpp"
#include "config/machine.hpp"
#include "sink/catalog/catalog.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/client/call_titles.hpp"
#include "sink/client/driver.hpp"
#include "sink/multiply/one_shot.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/read/get.hpp"
#include "sink/read/moments.hpp"
#include "sink/runtime/bottleneck.hpp"
#include "sink/runtime/status.hpp"
#include "sink/store/append.hpp"
#include "sink/store/merge.hpp"
#include "sink/store/put.hpp"
#include "sink/summa/summa.hpp"
#include "sink/upkeep/drain.hpp"
#include "sink/upkeep/stop_forecast.hpp"

namespace prorata {
namespace {

constexpr double local_start_seconds = 60;
constexpr double timeout_seconds_max = 1e8;

Report& report_in(Report& report) { return report; }
Report& report_in(auto& result) { return result.report; }

// Runs the task, and adds to its report where the time went.
template <typename Result>
Task<Result> explained(Session& session, Task<Result> task) {
  static const double cores = usable_cpu();
  const Instant started = std::chrono::steady_clock::now();
  const Duration thread_before = thread_cpu_time();
  const Duration process_before = process_cpu_time();
  session.times.start(std::chrono::steady_clock::now);
  Result result = co_await task;
  Report& report = report_in(result);
  report.timing = session.times.timing();
  report.bottleneck = name_bottleneck({.seconds = to_seconds(std::chrono::steady_clock::now() - started),
                                       .timing = report.timing,
                                       .thread_seconds = to_seconds(thread_cpu_time() - thread_before),
                                       .process_seconds = to_seconds(process_cpu_time() - process_before),
                                       .cores = cores,
                                       .bytes = std::max(session.times.bytes_sent, session.times.bytes_received),
                                       .link = std::ranges::max(session.links, {}, &LinkRecord::speed).speed});
  co_return result;
}

template <typename Start>
auto run_timed(Driver& driver, Start start) {
  const Instant started = std::chrono::steady_clock::now();
  auto result = driver.run([&](Session& session) { return explained(session, start(session)); });
  report_in(result).seconds = to_seconds(std::chrono::steady_clock::now() - started);
  return result;
}

template <typename Start>
auto run_product(Driver& driver, const NamedOperand& left, const NamedOperand& right, Start start) {
  return run_timed(driver,
                   [&](Session& session) { return as_call(session, product_call(left, right), start(session)); });
}

template <typename Start>
auto run_call(Driver& driver, const std::string& title, Start start) {
  return driver.run([&](Session& session) { return as_call(session, {title}, start(session)); });
}

}  // namespace

// In a forked child the sockets' threads are gone, and the local agents are the parent's.
void Client::DriverDeleter::operator()(Driver* driver) const {
  keep_spare_mappings(0);
  if (driver->is_in_own_process()) std::default_delete<Driver>()(driver);
}

const MatrixInfo& StoredMatrix::info() const { return stored_->info; }
const std::vector<std::string>& StoredMatrix::warnings() const { return stored_->warnings; }
const std::vector<std::string>& StoredMatrix::caveats() const { return stored_->caveats; }
std::string StoredMatrix::version() const { return version_of(*stored_); }

Client::Client(Driver* driver) : driver_(driver) {}
Client::Client(Client&& other) noexcept = default;
Client& Client::operator=(Client&& other) noexcept = default;
Client::~Client() = default;

Client Client::connect(const std::filesystem::path& cluster_file) {
  return Client(std::make_unique<Driver>(load_cluster(cluster_file)).release());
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
  keep_spare_mappings(spare_bytes_max);
  return run_product(*driver_, named(a), named(x), [&](Session& session) { return prorata::multiply(session, a, x); });
}

Report Client::multiply_in_waves(const MatrixView& a, const MatrixView& x, std::size_t memory,
                                 const std::function<void(const Tile&)>& take) {
  keep_spare_mappings(0);
  return run_product(*driver_, named(a), named(x),
                     [&](Session& session) { return prorata::multiply_in_waves(session, a, x, memory, take); });
}

StoredMatrix Client::put(const std::string& name, const MatrixView& a, bool with_transpose) {
  return put_as(name, a, {.with_transpose = with_transpose});
}

StoredMatrix Client::put_as(const std::string& name, const MatrixView& a, const PutOptions& options) {
  return StoredMatrix(
      run_call(*driver_, "put @" + name, [&](Session& session) { return prorata::put(session, name, a, options); }));
}

StoredMatrix Client::put_pieces(const std::string& name, const NextPiece& next, const PutOptions& options) {
  keep_spare_mappings(0);
  return StoredMatrix(
      run_call(*driver_, "put @" + name, [&](Session& session) { return prorata::put(session, name, next, options); }));
}

StoredMatrix Client::append(const StoredMatrix& a, const MatrixView& more) {
  std::optional<MatrixPiece> only = MatrixPiece{.values = more, .name = "the new piece"};
  return append_pieces(
      a, [&] { return std::exchange(only, std::nullopt); }, a.info().axis == 0 ? more.rows : more.columns);
}

StoredMatrix Client::append_pieces(const StoredMatrix& a, const NextPiece& next, std::size_t length) {
  return StoredMatrix(run_call(*driver_, "append to @" + a.info().name,
                               [&](Session& session) { return prorata::append(session, *a.stored_, next, length); }));
}

StoredMatrix Client::open(const std::string& name) {
  return StoredMatrix(driver_->run([&](Session& session) { return prorata::open(session, name); }));
}

StoredMatrix Client::open_version(const std::string& name, const std::string& version) {
  return StoredMatrix(driver_->run([&](Session& session) { return prorata::open_version(session, name, version); }));
}

Product Client::multiply(const StoredMatrix& a, const MatrixView& x) {
  return run_product(*driver_, named(a.info()), named(x),
                     [&](Session& session) { return prorata::multiply(session, *a.stored_, x); });
}

Product Client::multiply_transposed(const StoredMatrix& a, const MatrixView& x) {
  return run_product(*driver_, named(a.info(), true), named(x),
                     [&](Session& session) { return prorata::multiply(session, *a.stored_, x, Form::transposed); });
}

Product Client::multiply_adjoint(const StoredMatrix& a, const MatrixView& x) {
  return run_product(*driver_, named(a.info(), true), named(x),
                     [&](Session& session) { return prorata::multiply(session, *a.stored_, x, Form::adjoint); });
}

StoredProduct Client::multiply(const StoredMatrix& a, const StoredMatrix& b, const std::string& name,
                               Transposed transposed) {
  const NewMatrix made =
      run_product(*driver_, named(a.info(), transposed.a), named(b.info(), transposed.b), [&](Session& session) {
        return prorata::multiply(session, {*a.stored_, transposed.a, transposed.conjugate_a},
                                 {*b.stored_, transposed.b, transposed.conjugate_b}, name);
      });
  return {.matrix = StoredMatrix(made.stored), .report = made.report};
}

Product Client::get(const StoredMatrix& a) {
  return run_timed(*driver_, [&](Session& session) { return prorata::get(session, *a.stored_); });
}

Report Client::get_as(const StoredMatrix& a, Storage type, void* out, const Selection& selection) {
  return run_timed(*driver_,
                   [&](Session& session) { return prorata::get_as(session, *a.stored_, type, out, selection); });
}

Report Client::get_in_waves(const StoredMatrix& a, Storage type, const Selection& selection,
                            const std::function<void(const Tile&)>& take) {
  return run_timed(*driver_,
                   [&](Session& session) { return prorata::get_in_waves(session, *a.stored_, type, selection, take); });
}

SparseRows Client::get_sparse(const StoredMatrix& a, Storage type, const Selection& selection) {
  return run_timed(*driver_,
                   [&](Session& session) { return prorata::get_sparse(session, *a.stored_, type, selection); });
}

ColumnMoments Client::column_moments(const StoredMatrix& a, bool of_transpose) {
  return run_timed(*driver_,
                   [&](Session& session) { return prorata::column_moments(session, *a.stored_, of_transpose); });
}

std::vector<MatrixInfo> Client::list() { return driver_->run(prorata::list); }

void Client::remove(const std::string& name) {
  driver_->run([&](Session& session) { return prorata::remove(session, name); });
}

Rebalanced Client::rebalance(const std::string& name) {
  Rebalanced done = run_call(*driver_, "rebalance @" + name, [&](Session& session) {
    return prorata::rebalance(session, name, session.settings().tolerate);
  });
  try {
    if (done.matrix.segments > 1)
      done.matrix =
          run_call(*driver_, "merge @" + name, [&](Session& session) { return merge_segments(session, name); });
  } catch (const ClusterError& error) {
    done.warnings.emplace_back(error.what());
  }
  return done;
}

Drained Client::drain(const std::string& node) {
  return run_call(*driver_, "drain " + node, [&](Session& session) { return prorata::drain(session, node); });
}

StopForecast Client::forecast_stop(const std::vector<std::string>& nodes) {
  return driver_->run([&](Session& session) { return prorata::forecast_stop(session, nodes); });
}

void Client::ping() { driver_->run(prorata::ping); }

ClusterStatus Client::status() { return driver_->run(prorata::status); }

ClusterStatus Client::wait_until_settled(double timeout_seconds, const std::vector<std::string>& nodes) {
  if (!(timeout_seconds >= 0)) throw InputError("the time to wait must be a number of seconds, 0 or more");
  const Duration timeout = from_seconds(std::min(timeout_seconds, timeout_seconds_max));
  return driver_->run([&](Session& session) { return prorata::wait_until_settled(session, timeout, nodes); });
}

void Client::observe(std::function<void(const Activity&)> observer) { driver_->observe(std::move(observer)); }

std::function<void(const Activity&)> Client::exchange_observer(std::function<void(const Activity&)> observer) {
  return driver_->observe(std::move(observer));
}

std::string Client::local_cluster_file() const { return driver_->local() != nullptr ? driver_->local()->file() : ""; }

}  // namespace prorata
