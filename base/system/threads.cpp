#include "base/system/threads.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <future>
#include <thread>
#include <vector>

#include "base/invariant.hpp"

namespace prorata {
namespace {

Duration read_clock(clockid_t clock) {
  timespec time{};
  invariant(clock_gettime(clock, &time) == 0);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

int own_thread_id() { return static_cast<int>(syscall(SYS_gettid)); }

Duration thread_cpu_time() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }
Duration process_cpu_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

void on_all_cores(std::size_t count, const std::function<void(std::size_t)>& action) {
  static const std::size_t cores = std::thread::hardware_concurrency();
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < count; index = next++) action(index);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(count, cores)) helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace prorata
