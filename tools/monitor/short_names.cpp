#include "tools/monitor/short_names.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "base/table.hpp"

namespace prorata::monitor {
namespace {

using Labels = std::map<std::string, std::string>;  // by name

// The labels, unless two are the same.
std::optional<Labels> cut_all(const std::set<std::string>& names, std::size_t width,
                              const std::function<std::string(const std::string&)>& cut) {
  Labels labels;
  std::set<std::string> taken;
  for (const std::string& name : names) {
    const std::string& label = labels[name] = width_of(name) <= width ? name : cut(name);
    if (!taken.insert(label).second) return std::nullopt;
  }
  return labels;
}

// Keeps the start and the end if that will do, and otherwise a stretch from the middle. A number is the last resort.
Labels labels_for(const std::set<std::string>& names, std::size_t width) {
  for (std::size_t tried = 0; tried < width; ++tried) {
    const std::size_t tail = ((width / 2) + tried) % width;
    const auto cut = [&](const std::string& name) {
      return clip(name, width - tail) + skip_columns(name, width_of(name) - tail);
    };
    if (auto labels = cut_all(names, width, cut)) return *labels;
  }
  const std::size_t longest = width_of(std::ranges::max(names, {}, width_of));
  for (std::size_t head = 1; head < longest; head += width / 3) {
    const auto cut = [&](const std::string& name) { return "~" + clip(skip_columns(name, head), width - 1); };
    if (auto labels = cut_all(names, width, cut)) return *labels;
  }
  Labels labels;
  for (const std::string& name : names) {
    const std::string number = std::to_string(labels.size() + 1);
    labels[name] = width_of(name) <= width ? name : clip(name, width - number.size()) + number;
  }
  return labels;
}

}  // namespace

std::vector<std::string> short_names(std::span<const std::string> names, std::size_t width) {
  std::vector<std::string> shortened(names.begin(), names.end());
  if (std::ranges::all_of(names, [&](const std::string& name) { return width_of(name) <= width; })) return shortened;
  const Labels labels = labels_for({names.begin(), names.end()}, width);
  for (std::string& name : shortened) name = labels.at(name);
  return shortened;
}

}  // namespace prorata::monitor
