#include "sink/solvers/observations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "config/machine.hpp"
#include "sink/solvers/reporting.hpp"

namespace prorata {
namespace {

bool is_finite(double value) { return std::isfinite(value); }

// A column of the table, and the columns that it becomes.
struct Source {
  std::size_t column = 0;
  const std::vector<std::string>* labels = nullptr;  // only if it is categorical
  std::vector<double> levels{};                      // its distinct values, ascending

  [[nodiscard]] std::size_t width() const { return labels != nullptr ? levels.size() - 1 : 1; }
};

class TableReader {
 public:
  TableReader(const MatrixView& x, const MatrixView& y, const FitOptions& options,
              std::optional<std::size_t> target_column)
      : x_(x), y_(y), options_(options) {
    for (std::size_t column = 0; column < x.columns; ++column) {
      const auto found = options.categorical.find(column);
      if (column != target_column)
        sources_.push_back({column, found != options.categorical.end() ? &found->second : nullptr});
    }
  }

  Observations read() {
    find_complete_rows();
    for (Source& source : sources_) {
      if (source.labels != nullptr) find_levels(source);
      name_columns_of(source);
    }
    require_memory();
    made_.x = Eigen::MatrixXd::Zero(std::ssize(rows_), std::ssize(made_.names));
    made_.y.resize(std::ssize(rows_));
    gather({y_, rows_}, {{0, rows_.size()}, 0, 1}, made_.y.data());
    for_each_panel({x_, rows_}, {0, rows_.size()}, [&](RowRange some, std::span<const double> panel) {
      for (std::size_t row = 0; row < some.count; ++row)
        copy_row(panel.subspan(row * x_.columns, x_.columns), static_cast<Eigen::Index>(some.first + row));
    });
    return std::move(made_);
  }

 private:
  [[nodiscard]] std::string name_of(const Source& source) const {
    return name_of_column(options_.solver, source.column);
  }

  void find_complete_rows() {
    for_each_panel({x_}, {0, x_.rows}, [&](RowRange some, std::span<const double> panel) {
      for (std::size_t row = some.first; row < some.end(); ++row) {
        if (is_finite(element_at(y_, row, 0)) &&
            std::ranges::all_of(panel.subspan((row - some.first) * x_.columns, x_.columns), is_finite)) {
          rows_.push_back(row);
        } else if (!options_.skip_incomplete) {
          refuse_not_finite(row);
        }
      }
    });
    if (rows_.empty())
      throw InputError(
          fmt::format("no row is complete; {} the columns that have nan or inf", spell(options_.solver, "drop")));
    if (rows_.size() < x_.rows)
      made_.warnings.push_back(fmt::format("skipped {} with nan or inf", format_count(x_.rows - rows_.size(), "row")));
  }

  // Names a value in `row` that is not finite, and every other column that has one from there on.
  [[noreturn]] void refuse_not_finite(std::size_t row) const {
    std::vector<std::string> names;
    std::optional<double> value;
    const auto search = [&](const MatrixView& matrix, std::size_t column, const std::string& name) {
      std::size_t at = row;
      while (at < matrix.rows && is_finite(element_at(matrix, at, column))) ++at;
      const bool is_first = at == row && !value;
      if (is_first) value = element_at(matrix, row, column);
      if (at < matrix.rows) names.insert(is_first ? names.begin() : names.end(), name);
    };
    search(y_, 0, options_.target_name);
    for (const Source& source : sources_) search(x_, source.column, name_of(source));
    throw InputError(fmt::format("{}; give {}, or {} {} unless it is the target",
                                 describe_not_finite(names.front(), value.value_or(0),
                                                     row + options_.solver.first_number, std::span(names).subspan(1)),
                                 spell(options_.solver, "skip_incomplete"), spell(options_.solver, "drop"),
                                 names.size() == 1 ? "it" : "each"));
  }

  void find_levels(Source& source) {
    std::set<double> levels;
    for (const std::size_t row : rows_) levels.insert(element_at(x_, row, source.column));
    source.levels.assign(levels.begin(), levels.end());
    const auto has_label = [&](double code) {
      return code >= 0 && code < real(source.labels->size()) && code == std::floor(code);
    };
    if (!source.labels->empty() && !std::ranges::all_of(levels, has_label))
      throw InputError(
          fmt::format("column {} has a value without a label; number them from 0", quote(name_of(source))));
    if (levels.size() == 1)
      made_.warnings.push_back(
          fmt::format("column {} has only one level, so the intercept stands for it", quote(name_of(source))));
  }

  void name_columns_of(const Source& source) {
    for (std::size_t added = 1; added <= source.width(); ++added) {
      std::string name = name_of(source);
      if (source.labels != nullptr) {
        const double level = source.levels[added];
        name += source.labels->empty() ? fmt::format("[{}]", level)
                                       : fmt::format("[{}]", source.labels->at(static_cast<std::size_t>(level)));
      }
      while (!taken_.insert(name).second)
        name += fmt::format(" (column {})", source.column + options_.solver.first_number);
      made_.names.push_back(std::move(name));
    }
  }

  // A column of identifiers, given as categorical by mistake, asks for a square of the rows.
  void require_memory() const {
    const std::size_t bytes = saturating_product({rows_.size(), made_.names.size(), sizeof(double)});
    const Source& widest = *std::ranges::max_element(sources_, {}, &Source::width);
    if (widest.width() <= 1 || bytes <= usable_memory() / 2) return;
    throw InputError(
        fmt::format("column {} has {}, so the table would take {} with its indicators; group them, or {} it",
                    quote(name_of(widest)), format_count(widest.levels.size(), "level"), format_bytes(bytes),
                    spell(options_.solver, "drop")));
  }

  void copy_row(std::span<const double> values, Eigen::Index row) {
    for (Eigen::Index first = 0; const Source& source : sources_) {
      const double value = values[source.column];
      if (source.labels == nullptr) {
        made_.x(row, first) = value;
      } else if (const Eigen::Index level = std::ranges::lower_bound(source.levels, value) - source.levels.begin();
                 level > 0) {
        made_.x(row, first + level - 1) = 1;
      }
      first += static_cast<Eigen::Index>(source.width());
    }
  }

  const MatrixView& x_;
  const MatrixView& y_;
  const FitOptions& options_;
  std::vector<Source> sources_;
  std::vector<std::size_t> rows_;  // the complete ones
  std::set<std::string> taken_;
  Observations made_;
};

}  // namespace

Observations observe_rows(const MatrixView& x, const MatrixView& y, const FitOptions& options,
                          std::optional<std::size_t> target_column) {
  require_names(options.solver, x.columns);
  if (x.columns == (target_column ? 1U : 0U))
    throw InputError(fmt::format("no column is left to explain {} with; add one", quote(options.target_name)));
  if (!options.categorical.empty() && options.categorical.rbegin()->first >= x.columns)
    throw InputError(
        fmt::format("a categorical column is beyond the {}; count from 0", format_count(x.columns, "column")));
  return TableReader(x, y, options, target_column).read();
}

Observations observe_target(const MatrixView& y, const FitOptions& options) {
  Observations made;
  made.y.resize(static_cast<Eigen::Index>(y.rows));
  gather({y}, {{0, y.rows}, 0, 1}, made.y.data());
  const auto bad = std::ranges::find_if_not(made.y, is_finite);
  if (bad == made.y.end()) return made;
  const auto row = static_cast<std::size_t>(bad - made.y.begin()) + options.solver.first_number;
  throw InputError(describe_not_finite(options.target_name, *bad, row, {}) +
                   "; replace it, or leave that row out of the matrix too");
}

}  // namespace prorata
