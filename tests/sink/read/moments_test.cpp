#include "sink/read/moments.hpp"

#include <doctest/doctest.h>

#include "tests/support/quick_lab.hpp"

namespace prorata::test {
namespace {

ColumnMoments moments_in(QuickLab& lab, bool of_transpose = false) {
  return lab.call(lab.sink, [&](Session& session) { return column_moments(session, *lab.stored, of_transpose); });
}

bool has_read_rows(const Report& report) {
  return std::ranges::any_of(report.agents, [](const AgentReport& agent) { return agent.rows_computed > 0; });
}

}  // namespace

TEST_CASE("the moments of long columns come from the manifest, also after a repair, and all others from a reading") {
  for (const int axis : {0, 1}) {
    for (const bool is_sparse : {false, true}) {
      INFO("axis ", axis, ", sparse ", is_sparse);
      QuickLab lab;
      const Matrix a = matrix_of(Precision::float64, 2500, 5, [&](std::size_t row, std::size_t column) {
        return row % 5 < column ? 0 : 1e3 + lab.random.gaussian();
      });
      const HeldView given = is_sparse ? sparse_of(axis == 0 ? a.view() : a.view().transposed()) : HeldView{a.view()};
      lab.stream(is_sparse && axis == 1 ? given.view.transposed() : given.view, {.axis = axis});
      lab.crash(0);
      REQUIRE(lab.comes_to_lose(1, 60s));
      lab.sink = lab.new_sink();
      lab.stored = lab.call(lab.sink, [&](Session& session) { return open(session, "A"); });

      const ColumnMoments of_columns = moments_in(lab);
      CHECK(moments_error(of_columns.columns, a.view()) < 1e-10);
      CHECK_FALSE(has_read_rows(of_columns.report));
      const ColumnMoments of_rows = moments_in(lab, true);
      CHECK(moments_error(of_rows.columns, a.view().transposed()) < 1e-10);
      CHECK(has_read_rows(of_rows.report));
    }
  }
}

TEST_CASE("the moments are those of what is stored, after rounding and over all segments") {
  QuickLab lab;
  const Matrix a = random_matrix(lab.random, Precision::float64, 4300, 9);
  lab.stream(rows_of(a, {0, 4200}).view(), {.storage = Storage::float16});
  lab.grow(rows_of(a, {4200, 100}).view());
  const std::vector<Moments> found = moments_in(lab).columns;
  CHECK(moments_error(found, lab.fetched().matrix.view()) < 1e-12);
  CHECK(moments_error(found, a.view()) > 1e-6);
}

}  // namespace prorata::test
