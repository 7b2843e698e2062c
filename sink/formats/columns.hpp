#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace prorata {

// The place of `word` among `names`, in which case matters only if two names differ by nothing else.
// Throws InputError, with `flag` and the nearest name.
std::size_t find_column(std::span<const std::string> names, const std::string& word, std::string_view flag);

// `columns` without those that `drop` gives by name, or else by number from 1.
std::vector<std::size_t> without_dropped(std::vector<std::size_t> columns, std::span<const std::string> names,
                                         std::span<const std::string> drop);

}  // namespace prorata
