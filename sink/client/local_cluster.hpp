#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "base/system/descriptor.hpp"
#include "config/cluster.hpp"
#include "wire/net/reserved_port.hpp"

namespace prorata {

// Agent processes on loopback that share this machine. They end with this object, or with this process,
// however it ends.
class LocalCluster {
 public:
  LocalCluster(std::size_t agents, const std::filesystem::path& program);
  LocalCluster(const LocalCluster&) = delete;
  LocalCluster& operator=(const LocalCluster&) = delete;
  ~LocalCluster() = default;

  [[nodiscard]] const ClusterConfig& config() const { return config_; }
  [[nodiscard]] const std::string& file() const { return file_; }  // the text of its cluster file

  // Throws Error if an agent has exited.
  void require_running() const;

 private:
  struct Children {
    Children() = default;
    Children(const Children&) = delete;
    Children& operator=(const Children&) = delete;
    ~Children();

    std::vector<pid_t> ids;
  };

  std::string file_;
  ClusterConfig config_;
  std::vector<ReservedPort> reserved_ports_;
  Descriptor lifeline_;
  Children children_;
};

}  // namespace prorata
