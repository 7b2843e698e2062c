#include "tools/cli/operands.hpp"

#include <fmt/format.h>

#include <map>

#include "base/limits.hpp"
#include "base/system/process.hpp"
#include "base/text.hpp"
#include "config/units.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/sparse_array.hpp"
#include "tools/cli/input_watch.hpp"
#include "tools/cli/output.hpp"

namespace prorata::cli {
namespace {

char parse_mark(const std::string& text) {
  static const std::map<std::string, char> names{{"comma", ','},        {"semicolon", ';'}, {"tab", '\t'},
                                                 {"\\t", '\t'},         {"space", ' '},     {"point", '.'},
                                                 {"none", no_delimiter}};
  if (const auto found = names.find(lower_case(text)); found != names.end()) return found->second;
  if (text.size() == 1 && !is_digits(text) && text != "\"" && text != "\r") return text.front();
  throw InputError(fmt::format("{} is not one character of punctuation, or a name such as comma or tab", quote(text)));
}

char parse_decimal_mark(const std::string& text) {
  const char mark = parse_mark(text);
  if (mark != '.' && mark != ',') throw InputError(quote(text) + " is not . or ,");
  return mark;
}

double parse_fill(const std::string& text) {
  const std::optional<double> value = text.find(',') == std::string::npos ? read_number(text) : std::nullopt;
  if (is_beyond_range(text))
    throw InputError(fmt::format("{} is {}; give a smaller one, or inf", quote(text), beyond_range));
  if (!value) throw InputError(quote(text) + " is not a number, such as 0, -1.5 or nan");
  return *value;
}

TotalRows parse_total_rows(const std::string& text) {
  if (text != "keep" && text != "drop") throw InputError(quote(text) + " is not keep or drop");
  return text == "keep" ? TotalRows::keep : TotalRows::drop;
}

}  // namespace

ReadOptions options_for(const ReadFlags& flags, std::string_view role) {
  ReadOptions options{.skip_incomplete = flags.skip_incomplete};
  const auto each = [&](std::string_view flag, const ReadFlags::Values& values, auto take) {
    for (const std::string& value : values) {
      const bool has_role = !role.empty() && (value.starts_with("A=") || value.starts_with("X="));
      if (has_role && !value.starts_with(role)) continue;
      try {
        take(value.substr(has_role ? 2 : 0));
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", flag, error.what()));
      }
    }
  };
  using Text = const std::string&;
  each("--delimiter", flags.delimiter, [&](Text text) { options.delimiter = parse_mark(text); });
  each("--decimal", flags.decimal, [&](Text text) { options.decimal = parse_decimal_mark(text); });
  each("--header", flags.header, [&](Text text) { options.header = parse_flag(text); });
  each("--index-column", flags.index_column, [&](Text text) { options.index_column = parse_flag(text); });
  each("--skip-lines", flags.skip_lines,
       [&](Text text) { options.skip_lines = parse_count(text, 0, limits::dimension); });
  each("--drop", flags.drop, [&](Text text) { options.drop.push_back(text); });
  each("--total-rows", flags.total_rows, [&](Text text) { options.total_rows = parse_total_rows(text); });
  each("--missing", flags.missing, [&](Text text) { options.missing.push_back(text); });
  each("--fill", flags.fill, [&](Text text) { options.fill = parse_fill(text); });
  each("--expand-to", flags.expand_to, [&](Text text) { options.expand_to = parse_size(text); });
  each("--member", flags.member, [&](Text text) { options.member = text; });
  return options;
}

Array load_operand(const std::string& path, const ReadFlags& flags, std::string_view role) {
  return load_operand(path, options_for(flags, role));
}

Array load_operand(const std::string& path, const ReadOptions& options) {
  const Bytes contents = open_input(path).contents();
  watch_input(describe_input(path), contents);
  Array array;
  run_on_unchanged_inputs([&] { array = with_file_name(path, [&] { return parse_matrix(contents, options, path); }); });
  warn(array.warnings);
  return array;
}

Array dense_operand(const std::string& path, const Array& array, const ReadFlags& flags, std::string_view role) {
  if (!array.view.sparse) return array;
  return with_file_name(path, [&] { return made_dense(array, options_for(flags, role).expand_to); });
}

Shape shape_of(const Array& array) {
  return array.is_vector ? Shape{array.view.rows} : Shape{array.view.rows, array.view.columns};
}

std::string bare_name(const std::string& name) { return name.substr(is_stored(name) ? 1 : 0); }

void retry_if_replaced(const std::function<void()>& use) {
  constexpr int attempts_max = 4;
  for (int attempt = 1;; ++attempt) {
    try {
      use();
      return;
    } catch (const NotFound&) {
      if (attempt == attempts_max) throw;
    }
  }
}

void require_file(const std::string& word, std::string_view role) {
  if (!is_stored(word)) return;
  throw InputError(fmt::format("{} cannot be the stored matrix {} here; name a file, or ./{} for one of that name",
                               role, quote(word), printable(word)));
}

void require_one_place_to_run(const Options& options) {
  if (options.agents == 0 || options.cluster.empty()) return;
  throw InputError("--agents is for local agents, but -c gives a cluster file; drop one of them");
}

Client connect_or_start(const Options& options) {
  return options.cluster.empty() ? Client::local(options.agents, own_program()) : Client::connect(options.cluster);
}

}  // namespace prorata::cli
