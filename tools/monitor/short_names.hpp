#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace prorata::monitor {

// Cuts names down to `width` characters, at least 8, so that different names stay different. A '~' marks each cut.
std::vector<std::string> short_names(std::span<const std::string> names, std::size_t width);

template <typename Item, typename NameOf>
std::vector<std::string> short_names(const std::vector<Item>& items, NameOf name_of, std::size_t width) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Item& item : items) names.push_back(name_of(item));
  return short_names(names, width);
}

}  // namespace prorata::monitor
