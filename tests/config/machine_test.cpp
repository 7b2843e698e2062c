#include "config/machine.hpp"

#include <doctest/doctest.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <string>

namespace prorata {
namespace {

CgroupLimits limits_with(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root =
      std::filesystem::temp_directory_path() / ("prorata-cgroup-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const CgroupLimits limits = read_cgroup_limits(root);
  std::filesystem::remove_all(root);
  return limits;
}

}  // namespace

TEST_CASE("the tightest quota on the way to the process's cgroup applies") {
  const CgroupLimits limits = limits_with({{"proc/self/cgroup", "0::/slice/unit\n"},
                                           {"sys/fs/cgroup/slice/cpu.max", "150000 100000\n"},
                                           {"sys/fs/cgroup/slice/memory.max", "max\n"},
                                           {"sys/fs/cgroup/slice/unit/cpu.max", "max 100000\n"},
                                           {"sys/fs/cgroup/slice/unit/memory.max", "1048576\n"}});
  CHECK(limits.cores == 1.5);
  CHECK(limits.memory == 1048576);
}

TEST_CASE("memory.high counts as a limit, wherever it is the tightest") {
  std::map<std::string, std::string> files{{"proc/self/cgroup", "0::/slice/unit\n"},
                                           {"sys/fs/cgroup/slice/memory.high", "2097152\n"},
                                           {"sys/fs/cgroup/slice/unit/memory.high", "max\n"},
                                           {"sys/fs/cgroup/slice/unit/memory.max", "4194304\n"}};
  CHECK(limits_with(files).memory == 2097152);
  files["sys/fs/cgroup/slice/unit/memory.max"] = "1048576\n";
  CHECK(limits_with(files).memory == 1048576);
}

TEST_CASE("version 1 cgroups are read too, where -1 is no quota") {
  std::map<std::string, std::string> files{{"proc/self/cgroup", "2:cpu,cpuacct:/job\n0::/\n"},
                                           {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "300000\n"},
                                           {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"}};
  CHECK(limits_with(files).cores == 3);
  files["sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us"] = "-1\n";
  CHECK_FALSE(limits_with(files).cores);
}

}  // namespace prorata
