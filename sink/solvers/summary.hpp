#pragma once

#include <string>
#include <vector>

#include "base/table.hpp"
#include "prorata/analysis.hpp"

// Results for people to read, the same from the command and from Python.
namespace prorata {

struct Summary {
  std::vector<Row> table;  // a heading first. The first column has names, and the others numbers
  std::vector<std::string> remarks;
};

Summary summary_of(const Pca& pca);
Summary summary_of(const Fit& fit, const std::string& method);

std::string format_summary(const Summary& summary);

}  // namespace prorata
