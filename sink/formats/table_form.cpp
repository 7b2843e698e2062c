#include "sink/formats/table_form.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "base/text.hpp"
#include "sink/formats/columns.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/quotes.hpp"
#include "sink/formats/row_numbers.hpp"
#include "sink/formats/text_encoding.hpp"

namespace prorata {
namespace {

// Includes numbers that will be refused later, or their row would be taken for a header and silently lost.
bool is_numeric(std::string_view cell) {
  return is_number(cell) || is_beyond_range(cell) || is_accounting_negative(cell);
}

// Whether the cells from `first` on are 0, 1, 2 and so on, as pandas calls columns that have no names.
bool counts_from_zero(const Record& record, std::size_t first) {
  for (std::size_t column = first; column < record.cells.size(); ++column) {
    if (record.at(column) != std::to_string(column - first)) return false;
  }
  return first < record.cells.size();
}

bool is_year(const Cell& cell) {
  return cell.text.size() == 4 && is_digits(cell.text) && cell.text >= "1800" && cell.text <= "2200";
}

// Such as "$10.50" or "5%": data that we cannot read, and not a label.
bool is_amount(std::string_view cell) {
  for (const std::string_view sign : {"$", "%", "€", "£", "¥"}) {
    if (cell.starts_with(sign)) cell.remove_prefix(sign.size());
    if (cell.ends_with(sign)) cell.remove_suffix(sign.size());
  }
  return is_number(trim(cell));
}

// Implements find_form(). The later half of the sample shows which columns hold numbers and which hold words.
class FormFinder {
 public:
  FormFinder(std::span<const Record> sample, char delimiter, const ReadOptions& options)
      : sample_(sample), delimiter_(delimiter), options_(options) {
    for (const Record& record : sample.subspan(sample.size() / 2)) {
      has_numbers_.resize(std::max(has_numbers_.size(), record.cells.size()));
      has_words_.resize(has_numbers_.size());
      for (std::size_t column = 0; column < record.cells.size(); ++column) {
        if (is_numeric(record.at(column))) has_numbers_[column] = true;
        if (is_word(record.at(column))) has_words_[column] = true;
      }
    }
  }

  TableForm find(std::span<const Cell> comment) {
    if (options_.header) {
      const bool is_in_comment = comment.size() == sample_.front().cells.size() && is_data(sample_.front()) &&
                                 std::ranges::none_of(comment, is_number, &Cell::text);
      form_.has_header = *options_.header && !is_in_comment;
      form_.first_row = form_.has_header ? 1 : 0;
    } else {
      find_header();
    }
    rows_ = sample_.subspan(form_.first_row);
    const std::size_t titles = form_.first_row - (form_.has_header ? 1 : 0);
    if (titles > 0) {
      form_.warnings.push_back(fmt::format("taking what is above line {} for a title", sample_[titles].line));
    }
    if (form_.has_header) header_ = sample_[titles];
    if (form_.has_header && !rows_.empty() && is_one_name_short(header_, rows_.front()))
      header_.cells.insert(header_.cells.begin(), Cell{});
    const std::size_t width = find_width();
    if (!form_.has_header && comment.size() == width) header_.cells.assign(comment.begin(), comment.end());
    name_columns(width);
    for (const std::string& word : options_.categorical.value_or(std::vector<std::string>()))
      form_.categorical.insert(find_by_name_or_number(form_.names, word, "--categorical"));
    for (std::size_t column = form_.margin + index_columns(); column < width; ++column) form_.columns.push_back(column);
    form_.columns = without_dropped(std::move(form_.columns), form_.names, options_.drop);
    return std::move(form_);
  }

 private:
  [[nodiscard]] bool is_word(std::string_view cell) const { return !is_missing(cell, options_) && !is_numeric(cell); }

  [[nodiscard]] static bool has_number(const Record& record) {
    return std::ranges::any_of(record.cells, is_numeric, &Cell::text);
  }

  // The column of the first word in `record`, not counting columns that hold only words.
  [[nodiscard]] std::optional<std::size_t> stray_word(const Record& record) const {
    for (std::size_t column = 0; column < record.cells.size(); ++column) {
      const bool is_text = column < has_words_.size() && has_words_[column] && !has_numbers_[column];
      if (!is_text && is_word(record.at(column))) return column;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_data(const Record& record) const {
    const auto is_word_cell = [&](const Cell& cell) { return is_word(cell.text); };
    return has_number(record) ? !stray_word(record) : std::ranges::none_of(record.cells, is_word_cell);
  }

  // R's write.table, and pandas between spaces, give the index no heading. `row` is the first of the data.
  [[nodiscard]] bool is_one_name_short(const Record& header, const Record& row) const {
    if (header.cells.size() + 1 != row.cells.size() || row.cells.back().text.empty()) return false;
    const auto begins = [&](const char* first, const char* second) {
      return row.at(0) == first && (&row)[1].at(0) == second;
    };
    const bool is_numbered = header.filled() > 1 && &row != &sample_.back() && (begins("0", "1") || begins("1", "2"));
    return options_.index_column.value_or(row.cells.front().is_quoted || is_word(row.at(0)) || is_numbered);
  }

  [[nodiscard]] bool names_columns(const Record& record, const Record& row) const {
    if (has_number(record)) return false;
    if (is_one_name_short(record, row)) return true;
    if (delimiter_ == ' ') return record.cells.size() == row.cells.size();
    return record.filled() >= std::min<std::size_t>(row.filled(), 2) || (record.at(0).empty() && !row.at(0).empty());
  }

  // Whether a row of numbers is a header: pandas' ",0,1,2" above its index, or quoted integers above unquoted data.
  [[nodiscard]] static bool is_plainly_header(const Record& record, const Record& row) {
    if (record.at(0).empty() && counts_from_zero(record, 1)) return !row.at(0).empty();
    return std::ranges::all_of(record.cells, &Cell::is_quoted) && !row.cells.back().is_quoted &&
           std::ranges::all_of(record.cells,
                               [](const Cell& cell) { return cell.text.empty() || is_digits(cell.text); });
  }

  void find_header() {
    const auto data = std::ranges::find_if(sample_, [&](const Record& record) { return is_data(record); });
    if (data == sample_.end()) {  // a lone header; or read_rows() will refuse the first word among numbers
      form_.has_header = !has_number(sample_.front());
      form_.first_row = form_.has_header ? 1 : 0;
      return;
    }
    form_.first_row = static_cast<std::size_t>(data - sample_.begin());
    if (data + 1 != sample_.end() && is_plainly_header(*data, data[1]) &&
        (form_.first_row == 0 || !names_columns(data[-1], data[1]))) {
      form_.has_header = true;
      ++form_.first_row;
      return;
    }
    // Searches upwards for the header. Faulty rows below it count as data, so that read_rows() refuses them.
    for (std::size_t above = form_.first_row; above > 0; --above) {
      const Record& record = sample_[above - 1];
      const bool is_beyond_header =
          form_.has_header && (delimiter_ == ' ' || record.line + 1 < sample_[above].line ||
                               record.filled() < sample_[above].filled() || !names_columns(record, *data));
      if (is_beyond_header) break;
      if (names_columns(record, *data)) {
        form_.has_header = true;
        form_.first_row = above;
      } else if (has_number(record) && !is_title(record, *data)) {
        form_.first_row = above - 1;
      }
    }
    if (!form_.has_header) weigh_numbered_header();
  }

  // Such as "Results for 2024" or "Year:,2024".
  [[nodiscard]] bool is_title(const Record& record, const Record& row) const {
    const auto is_word_cell = [&](const Cell& cell) { return is_word(cell.text); };
    const auto words = static_cast<std::size_t>(std::ranges::count_if(record.cells, is_word_cell));
    return is_word(record.at(0)) &&
           (record.filled() == row.filled() ? words > 1 && delimiter_ == ' ' : 2 * words >= record.filled());
  }

  void weigh_numbered_header() {
    const std::span<const Record> rows = sample_.subspan(form_.first_row);
    if (rows.size() < 2) return;
    if (const Record& first = rows.front(); !is_number(first.at(0)) && first.cells.size() > 1 &&
                                            std::all_of(first.cells.begin() + 1, first.cells.end(), is_year) &&
                                            !is_year(rows[1].cells.back())) {
      first.refuse(1, "this row may name the columns by years; give --header yes or --header no");
    }
    if (!counts_from_zero(rows.front(), 0)) return;
    const auto has_no_integer = [](const Record& row) {
      return std::ranges::none_of(
          row.cells, [](const Cell& cell) { return is_digits(cell.text.substr(cell.text.starts_with('-') ? 1 : 0)); });
    };
    constexpr std::string_view doubt = "this may be the header that pandas writes for columns without names";
    if (std::ranges::all_of(rows.subspan(1), has_no_integer))
      rows.front().refuse(0, fmt::format("{}; give --header yes or --header no", doubt));
    form_.warnings.push_back(
        fmt::format("reading line {} as numbers, though {}; if so, give --header yes", rows.front().line, doubt));
  }

  // The width without the blank columns that spreadsheets keep on the right. Those on the left go in form_.margin.
  std::size_t find_width() {
    const auto is_blank = [&](std::size_t column) {
      return header_.at(column).empty() &&
             std::ranges::all_of(rows_, [&](const Record& row) { return row.at(column).empty(); });
    };
    const std::size_t cells = (form_.has_header ? header_ : rows_.front()).cells.size();
    std::size_t width = cells;
    while (width > 1 && is_blank(width - 1)) --width;
    while (form_.margin + 1 < width && is_blank(form_.margin)) ++form_.margin;
    if (const std::size_t blank = cells - width + form_.margin; blank > 0 && !form_.has_header)
      form_.warnings.push_back(fmt::format("ignoring {} at the edge", format_count(blank, "blank column")));
    return width;
  }

  [[nodiscard]] std::string heading(std::size_t column) const {
    return header_.at(column).empty() ? "" : name_in(header_.cells[column]);
  }

  void name_columns(std::size_t width) {
    std::set<std::string> taken;
    for (std::size_t column = 0; column < width; ++column) {
      std::string name = heading(column);
      if (name.empty()) name = std::to_string(column + 1);
      while (!taken.insert(name).second) name += fmt::format(" (column {})", column + 1);
      form_.names.push_back(std::move(name));
    }
  }

  std::size_t index_columns() {
    if (options_.index_column) return *options_.index_column ? 1 : 0;
    const std::size_t first = form_.margin;
    if (!form_.has_header || first + 1 >= form_.names.size() || form_.categorical.contains(first)) return 0;
    std::size_t end = first;
    while (end + 1 < form_.names.size() && (heading(end).empty() || heading(end).starts_with("Unnamed: "))) ++end;
    if (end > first) return end - first;
    std::set<std::string_view> labels;
    const auto is_new_label = [&](const Record& row) {
      const std::string_view cell = row.at(first);  // a hash such as 12e4567 is a label too, among other words
      return (is_word(cell) || is_beyond_range(cell)) && !is_amount(cell) && labels.insert(cell).second;
    };
    const bool has_labels = rows_.size() >= 2 && std::ranges::all_of(rows_, is_new_label) &&
                            std::ranges::any_of(labels, [&](std::string_view label) { return is_word(label); });
    if (!has_labels && options_.is_for_fit && is_row_names_heading(form_.names[first])) {
      form_.warnings.push_back(fmt::format(
          "taking column {} for the rows' labels; give --index-column no if it is data", quote(form_.names[first])));
      return 1;
    }
    if (!has_labels) return 0;
    form_.warnings.push_back(fmt::format("taking column {} for the rows' labels", quote(form_.names[first])));
    return 1;
  }

  std::span<const Record> sample_;
  char delimiter_;
  const ReadOptions& options_;
  std::vector<bool> has_numbers_;  // by column, in the later half of the sample
  std::vector<bool> has_words_;
  Record header_;  // with no cells if there is none
  std::span<const Record> rows_;
  TableForm form_;
};

}  // namespace

std::string name_in(const Cell& cell) {
  std::string name = as_utf8(cell.text);
  for (std::size_t at = 0; cell.is_quoted && (at = name.find(R"("")", at)) != std::string::npos;) name.erase(at++, 1);
  return without_quotes(std::move(name));
}

bool is_missing(std::string_view cell, const ReadOptions& options) {
  constexpr auto usual =
      std::to_array<std::string_view>({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"});
  return std::ranges::count(usual, cell) > 0 || std::ranges::count(options.missing, cell) > 0;
}

TableForm find_form(std::span<const Record> sample, std::span<const Cell> comment, char delimiter,
                    const ReadOptions& options) {
  return FormFinder(sample, delimiter, options).find(comment);
}

}  // namespace prorata
