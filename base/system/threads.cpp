#include "base/system/threads.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace prorata {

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
