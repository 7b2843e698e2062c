#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/cluster.hpp"
#include "prorata/reports.hpp"
#include "tools/monitor/json.hpp"

// What the commands print on standard output: a table for people, or one JSON object.
namespace prorata::cli {

struct OverlayReport {
  std::size_t diameter = 0;
  std::optional<std::size_t> rounds;  // none: more than rounds_max
  std::size_t rounds_max = 0;
};

void print_json(const monitor::Json& json);
void print_check(const ClusterConfig& cluster, const OverlayReport& overlay, bool as_json);
void print_status(const ClusterStatus& status, bool as_json);
void print_product(const Report& report, const char* type, const std::vector<std::size_t>& shape,
                   const std::string& file, bool as_json);
void print_stored(const MatrixInfo& matrix, std::span<const std::string> warnings, bool as_json);
void print_list(std::span<const MatrixInfo> matrices, bool as_json);
void print_rebalanced(const Rebalanced& done, bool as_json);
void print_drained(const std::string& node, const Drained& done, bool as_json);
void print_removed(const std::string& name, bool as_json);

void warn(std::span<const std::string> warnings);

}  // namespace prorata::cli
