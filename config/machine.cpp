#include "config/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "base/numbers.hpp"

namespace prorata {
namespace {

namespace fs = std::filesystem;

// The leading numbers in a file; none for "max", "-1" or a file that is not there.
std::vector<double> limits_in(const fs::path& file) {
  std::ifstream stream(file);
  std::vector<double> numbers;
  for (double number = 0; stream >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

template <typename T>
void tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

void read_group(const fs::path& folder, CgroupLimits& limits) {
  std::vector<double> quota = limits_in(folder / "cpu.max");
  for (const char* name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
    for (const double number : limits_in(folder / name)) quota.push_back(number);
  }
  if (quota.size() == 2) tighten(limits.cores, quota[0] / quota[1]);
  // Above memory.high nothing is killed, but the kernel slows the process down until it is of no use.
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    for (const double bytes : limits_in(folder / name))
      tighten(limits.memory, static_cast<std::size_t>(std::min(bytes, 0x1p62)));
  }
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  // Lines are "id:controllers:path"; version 2 has no controllers, and so no folder for them.
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    fs::path folder = root / "sys/fs/cgroup" / controllers;
    read_group(folder, limits);
    for (const fs::path& step : fs::path(path).relative_path()) read_group(folder /= step, limits);
  }
  return limits;
}

double usable_cpu() {
  cpu_set_t allowed;
  const double by_affinity = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                                 ? CPU_COUNT(&allowed)
                                 : static_cast<double>(std::thread::hardware_concurrency());
  return std::min(std::max(by_affinity, 1.0), read_cgroup_limits().cores.value_or(infinity));
}

std::size_t usable_cores() { return static_cast<std::size_t>(std::ceil(usable_cpu())); }

std::size_t usable_memory() {
  const auto physical = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(physical, read_cgroup_limits().memory.value_or(physical));
}

}  // namespace prorata
