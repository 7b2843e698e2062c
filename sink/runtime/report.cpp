#include "sink/runtime/report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace prorata {

void note_faulty(Report& report, const std::string& name) {
  if (std::ranges::count(report.faulty, name) > 0) return;
  report.faulty.push_back(name);
  report.warnings.push_back(
      fmt::format("{} returned wrong numbers, which were replaced from parity; test that machine", quote(name)));
}

void add_new(const std::vector<std::string>& from, std::vector<std::string>& to) {
  for (const std::string& text : from) {
    if (std::ranges::count(to, text) == 0) to.push_back(text);
  }
}

void note_overflow(Report& report, std::size_t entries, Precision precision) {
  if (entries == 0) return;
  add_caveat(report, fmt::format("the result overflows {}, so {} of its entries {} inf; {}", name_of(precision),
                                 entries, entries == 1 ? "is" : "are", overflow_advice(precision)));
}

Report empty_report(const Session& session) {
  Report report;
  for (const Member& node : session.settings().nodes) report.agents.push_back({.name = node.name});
  return report;
}

Report sum_of(const Report& first, const Report& second) {
  ReportSum sum;
  sum.add(first, 1);
  sum.add(second, 1);
  return sum.total();
}

Product empty_product(const Session& session, Precision precision, std::size_t rows, std::size_t columns,
                      bool is_complex) {
  return {.matrix = zero_matrix(precision, rows, columns, is_complex), .report = empty_report(session)};
}

}  // namespace prorata
