#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace prorata {

struct CgroupLimits {
  std::optional<double> cores;
  std::optional<std::size_t> memory;
};

// The tightest limits on this process's cgroup and its ancestors, version 1 or 2, read below `root`.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

// The cores that CPU affinity and the cgroup's quota allow: as a fraction, and rounded up.
double usable_cpu();
std::size_t usable_cores();

// The smaller of physical memory and the cgroup's limit.
std::size_t usable_memory();

}  // namespace prorata
