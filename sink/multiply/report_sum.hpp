#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/numbers.hpp"
#include "prorata/reports.hpp"

namespace prorata {

// The report of a product that was computed in parts.
class ReportSum {
 public:
  // Each row of the part counts for `weight` rows of the whole.
  void add(const Report& part, double weight) {
    sum_.agents.resize(part.agents.size());
    rows_.resize(part.agents.size());
    sum_.seconds += part.seconds;
    rows_rebuilt_ += weight * real(part.rows_rebuilt);
    for (std::size_t node = 0; node < rows_.size(); ++node) {
      rows_[node] += weight * real(part.agents[node].rows_computed);
      sum_.agents[node].seconds += part.agents[node].seconds;
      sum_.agents[node].name = part.agents[node].name;
      sum_.agents[node].share = part.agents[node].share;
    }
    add_new(part.faulty, sum_.faulty);
    add_new(part.warnings, sum_.warnings);
  }

  [[nodiscard]] Report total() const {
    const auto whole = [](double rows) { return static_cast<std::size_t>(std::ceil(rows * (1 - 1e-12))); };
    Report report = sum_;
    report.rows_rebuilt = whole(rows_rebuilt_);
    for (std::size_t node = 0; node < rows_.size(); ++node) report.agents[node].rows_computed = whole(rows_[node]);
    return report;
  }

 private:
  static void add_new(const std::vector<std::string>& from, std::vector<std::string>& to) {
    for (const std::string& text : from) {
      if (std::ranges::count(to, text) == 0) to.push_back(text);
    }
  }

  Report sum_;
  double rows_rebuilt_ = 0;
  std::vector<double> rows_;  // by node
};

}  // namespace prorata
