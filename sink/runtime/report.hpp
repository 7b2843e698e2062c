#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/numbers.hpp"
#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"

namespace prorata {

void note_faulty(Report& report, const std::string& name);

// Adds a warning that changes what the result means. `to` has `warnings` and `caveats`, as a Report does.
void add_caveat(auto& to, const std::string& text) {
  to.warnings.push_back(text);
  to.caveats.push_back(text);
}

// Adds those that `to` lacks.
void add_new(const std::vector<std::string>& from, std::vector<std::string>& to);

void note_overflow(Report& report, std::size_t entries, Precision precision);

// A report with every node of the session in it, and no work.
Report empty_report(const Session& session);

// The product of operands of which one has no entries: zeros, as in NumPy.
Product empty_product(const Session& session, Precision precision, std::size_t rows, std::size_t columns,
                      bool is_complex = false);

constexpr const char* overflow_advice(Precision precision) {
  return precision == Precision::float32 ? "scale an operand down, or use float64" : "scale an operand down";
}

inline constexpr const char* wrong_numbers_advice =
    "the result failed its check, and doing without any one agent does not mend it: an agent computes wrong numbers "
    "and there is no parity to spare, or several do; raise 'tolerate' to find out who, and test the machines' memory";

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
    add_new(part.caveats, sum_.caveats);
  }

  [[nodiscard]] Report total() const {
    const auto whole = [](double rows) { return static_cast<std::size_t>(std::ceil(rows * (1 - 1e-12))); };
    Report report = sum_;
    report.rows_rebuilt = whole(rows_rebuilt_);
    for (std::size_t node = 0; node < rows_.size(); ++node) report.agents[node].rows_computed = whole(rows_[node]);
    return report;
  }

 private:
  Report sum_;
  double rows_rebuilt_ = 0;
  std::vector<double> rows_;  // by node
};

// The report of two parts that have different rows. The first may have no agents.
Report sum_of(const Report& first, const Report& second);

}  // namespace prorata
