#include "config/document.hpp"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "base/numbers.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace prorata {
namespace {

constexpr std::size_t file_bytes_max = mebibyte;  // yaml-cpp may hold every token of a line at once
constexpr std::size_t values_max = 100'000;       // before expansion; yaml-cpp takes 0.5 kB for each
constexpr std::size_t depth_max = 32;
constexpr std::size_t expanded_bytes_max = 64 * mebibyte;  // aliases can multiply a small file

// Converts yaml-cpp's nodes to Values, expanding aliases and merges within the limits above.
class Expander {
 public:
  explicit Expander(const std::string& file_name) : file_(std::make_shared<std::string>(printable(file_name))) {}

  [[nodiscard]] Value at(const YAML::Mark& mark) const {
    Value value;
    value.file = file_;
    value.line = static_cast<std::size_t>(std::max(mark.line, 0)) + 1;
    return value;
  }

  // NOLINTBEGIN(misc-no-recursion): bounded by depth_max
  Value expand(const YAML::Node& node, const YAML::Mark& mark, const std::string& key, std::size_t depth) {
    Value value = at(mark);
    value.key = key;
    bytes_ += sizeof(Value) + key.size() + node.Scalar().size();
    if (depth > depth_max)
      value.refuse(fmt::format("values nest more than {} deep; does an alias refer to itself?", depth_max));
    if (bytes_ > expanded_bytes_max)
      value.refuse(
          fmt::format("the file expands to more than {}; use fewer aliases", format_bytes(expanded_bytes_max)));
    if (node.IsScalar()) {
      value.kind = Value::Kind::text;
      value.scalar = node.Scalar();
    } else if (node.IsSequence()) {
      value.kind = Value::Kind::list;
      for (const YAML::Node& item : node) value.children.push_back(expand(item, item.Mark(), key, depth + 1));
    } else if (node.IsMap()) {
      value.kind = Value::Kind::map;
      expand_map(node, value, depth);
    }
    return value;
  }

 private:
  void expand_map(const YAML::Node& node, Value& map, std::size_t depth) {
    std::set<std::string> keys;
    std::vector<Value> merged;
    for (const auto& entry : node) {
      if (!entry.first.IsScalar()) at(entry.first.Mark()).refuse("a key must be a plain word");
      Value child = expand(entry.second, entry.first.Mark(), entry.first.Scalar(), depth + 1);
      if (!keys.insert(child.key).second) {
        const Value* first = map.find(child.key);
        child.refuse(fmt::format("the key {} is repeated{}; keep one, or start a new list item with '-'",
                                 quote(child.key), first != nullptr ? fmt::format(" from line {}", first->line) : ""));
      }
      if (child.key != "<<") {
        map.children.push_back(std::move(child));
      } else if (child.kind == Value::Kind::list) {
        merged = std::move(child.children);
      } else {
        merged.push_back(std::move(child));
      }
    }
    for (Value& source : merged) {
      if (source.kind != Value::Kind::map) source.refuse("'<<' takes an alias of a map, such as '<<: *defaults'");
      for (Value& child : source.children) {
        if (keys.insert(child.key).second) map.children.push_back(std::move(child));
      }
    }
  }
  // NOLINTEND(misc-no-recursion)

  std::shared_ptr<const std::string> file_;
  std::size_t bytes_ = 0;
};

// Refuses indenting tabs and no-break spaces, which yaml-cpp misreports or takes for part of a key or value.
void refuse_false_spaces(const std::string& text, const Expander& expander) {
  std::istringstream lines(text);
  YAML::Mark mark;
  for (std::string line; std::getline(lines, line); ++mark.line) {
    const std::size_t content = line.find_first_not_of(" \t\r");
    if (content == std::string::npos || line[content] == '#') continue;
    if (line.find('\t') < content)
      expander.at(mark).refuse("this line is indented with a tab, which YAML forbids; use spaces");
    if (line.find("\xc2\xa0") < line.find_first_of("#'\"")) {
      expander.at(mark).refuse("this line has a no-break space, as pasted text often does; type a plain space instead");
    }
  }
}

// YAML lets a bare carriage return end a line, but yaml-cpp does not.
std::string with_line_feeds(std::string text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

// Reads the text once without building anything, to refuse what YAML::Load would choke on or silently ignore.
class Scout : public YAML::EventHandler {
 public:
  explicit Scout(const Expander& expander) : expander_(expander) {}

  void read(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    // Bounded, because the parser finds empty documents without end in some malformed input.
    while (documents_ < 16 && parser.HandleNextDocument(*this)) ++documents_;
  }

  // NOLINTBEGIN(readability-named-parameter)
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t, const std::string&) override {
    if (documents_ > 0) expander_.at(mark).refuse("a second YAML document begins here; remove the '---' above it");
    count(mark);
  }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t) override { count(mark); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t) override { count(mark); }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    count(mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
    count(mark);
  }
  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnSequenceEnd() override {}
  void OnMapEnd() override {}
  // NOLINTEND(readability-named-parameter)

 private:
  void count(const YAML::Mark& mark) {
    if (++values_ > values_max)
      expander_.at(mark).refuse(fmt::format("the file has more than {} values; is it the right one?", values_max));
  }

  const Expander& expander_;
  std::size_t documents_ = 0;
  std::size_t values_ = 0;
};

bool is_json(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return first != std::string::npos && text[first] == '{';
}

}  // namespace

std::string Value::place() const { return fmt::format("{}:{}", *file, line); }

void Value::refuse(std::string_view why) const { throw InputError(fmt::format("{}: {}", place(), printable(why))); }

const std::string& Value::text() const {
  if (kind == Kind::nothing) refuse(fmt::format("{} has no value; give one or remove the line", quote(key)));
  if (kind != Kind::text)
    refuse(fmt::format("{} takes a single value; put it in quotes if it has brackets or a colon", quote(key)));
  return scalar;
}

const Value* Value::find(std::string_view wanted) const {
  for (const Value* map = this; map != nullptr && map->kind == Kind::map; map = map->defaults) {
    const auto found = std::ranges::find(map->children, wanted, &Value::key);
    if (found != map->children.end()) return &*found;
  }
  return nullptr;
}

Value Value::in_place(std::string text) const {
  return {.kind = Kind::text, .file = file, .line = line, .key = key, .scalar = std::move(text), .children = {}};
}

const Value& Value::require(std::string_view wanted) const {
  const Value* value = find(wanted);
  if (value == nullptr) refuse(fmt::format("'{}' is missing here; add it", wanted));
  return *value;
}

const std::string& Value::choose(std::span<const std::string> words) const {
  if (std::ranges::count(words, text()) > 0) return scalar;
  const std::optional<std::string> near = nearest(scalar, words);
  refuse(fmt::format("{}: {} is not known; {}", key, quote(scalar),
                     near ? fmt::format("did you mean '{}'?", *near) : "choose from " + join(words)));
}

void Value::expect_keys(std::span<const std::string> known, std::string_view what) const {
  if (kind != Kind::map) refuse(fmt::format("{} must be lines of 'key: value', with keys from: {}", what, join(known)));
  for (const Value& child : children) {
    if (child.key.starts_with("x-") || std::ranges::count(known, child.key) > 0) continue;
    const std::optional<std::string> near = nearest(child.key, known);
    child.refuse(fmt::format("unknown key {} in {}; {}", quote(child.key), what,
                             near ? fmt::format("did you mean '{}'?", *near) : "the keys are: " + join(known)));
  }
}

Value parse_document(const std::string& contents, const std::string& file_name) {
  const std::string text = with_line_feeds(contents);
  Expander expander(file_name);
  const bool is_utf8 = text.find('\0') == std::string::npos;
  if (is_utf8 && !is_json(text)) refuse_false_spaces(text, expander);
  try {
    Scout(expander).read(text);
    const YAML::Node root = YAML::Load(text);
    return expander.expand(root, root.Mark(), "", 0);
  } catch (const YAML::DeepRecursion& error) {
    expander.at(error.mark).refuse(fmt::format("values nest more than {} deep; flatten them", depth_max));
  } catch (const YAML::Exception& error) {
    expander.at(error.mark)
        .refuse(fmt::format("this is not valid YAML ({}); check the indentation, and put quotes around "
                            "values with brackets, such as \"[::1]:7400\"",
                            printable(error.msg)));
  }
}

std::string read_document_file(const std::filesystem::path& path) { return read_text_file(path, file_bytes_max); }

}  // namespace prorata
