#include "tools/monitor/watcher.hpp"

#include <fmt/format.h>

#include "prorata/error.hpp"
#include "sink/client/driver.hpp"

namespace prorata::monitor {
namespace {

namespace fs = std::filesystem;

constexpr Duration agreement_time = 50ms;

double time_of_day() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

fs::file_time_type last_change(const ClusterConfig& cluster) {
  std::error_code error;
  if (!fs::is_regular_file(cluster.path, error))
    return {};  // a pipe cannot be reread, and an editor may be replacing the file
  return std::max(fs::last_write_time(cluster.path, error),
                  fs::last_write_time(cluster.keys.value_or(cluster.path), error));
}

}  // namespace

Watcher::Watcher(ClusterConfig cluster)
    : cluster_(std::move(cluster)),
      driver_(std::make_unique<Driver>(cluster_)),
      files_changed_at_(last_change(cluster_)),
      thread_([this](const std::stop_token& stop) {
        try {
          watch(stop);
        } catch (...) {
          const std::scoped_lock lock(mutex_);
          failure_ = std::current_exception();
          changed_.notify_all();
        }
      }) {}

Watcher::~Watcher() = default;

std::shared_ptr<const Picture> Watcher::picture() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return picture_;
}

std::shared_ptr<const Picture> Watcher::first_picture() const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || picture_->looks > 0; });
  lock.unlock();
  return picture();
}

void Watcher::agree_again() {
  const std::scoped_lock lock(mutex_);
  wants_agreement_ = true;
  changed_.notify_all();
}

void Watcher::watch(const std::stop_token& stop) {
  for (std::optional<std::uint64_t> reopen; !stop.stop_requested();) {
    const Instant next_look = std::chrono::steady_clock::now() + (reopen ? agreement_time : look_period);
    follow_files();
    const double asked_at = time_of_day();
    const Snapshot seen =
        driver_->run([&](Session& session) { return look(session, reopen, observer_.known_agents()); });
    Picture picture = observer_.take(seen, asked_at);
    picture.cluster = cluster_.name.empty() ? cluster_.file : cluster_.name;

    std::unique_lock lock(mutex_);
    picture_ = std::make_shared<const Picture>(std::move(picture));
    changed_.notify_all();
    changed_.wait_until(lock, stop, next_look, [&] { return wants_agreement_; });
    reopen = std::exchange(wants_agreement_, false) ? observer_.settled_pass() : std::nullopt;
  }
}

void Watcher::follow_files() {
  const fs::file_time_type changed_at = last_change(cluster_);
  if (changed_at == fs::file_time_type() || std::exchange(files_changed_at_, changed_at) == changed_at) return;
  try {
    ClusterConfig changed = load_cluster(cluster_.path);
    driver_ = std::make_unique<Driver>(changed);
    cluster_ = std::move(changed);
  } catch (const Error& error) {
    observer_.note(time_of_day(), Level::warning, fmt::format("ignoring the changed cluster file: {}", error.what()));
  }
}

}  // namespace prorata::monitor
