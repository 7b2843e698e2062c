#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace prorata {

// The index of `word` in `names`, ignoring case if that is unambiguous. Throws InputError, citing `flag`.
std::size_t find_column(std::span<const std::string> names, const std::string& word, std::string_view flag);

// As find_column(), but a `word` that is no column's name may be its number, from 1.
std::size_t find_by_name_or_number(std::span<const std::string> names, const std::string& word, std::string_view flag);

// `columns` without those that `drop` gives by name or number.
std::vector<std::size_t> without_dropped(std::vector<std::size_t> columns, std::span<const std::string> names,
                                         std::span<const std::string> drop);

}  // namespace prorata
