#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace prorata {

// Escapes control characters and broken UTF-8, so that users' text cannot steer a terminal or forge a log line.
std::string printable(std::string_view text);

// `text` made printable, cut to a readable length and put in quotes.
std::string quote(std::string_view text);

// Whether `text` can name a cluster, a node or a matrix: printable UTF-8, not empty and not too long.
bool is_valid_name(std::string_view text);

std::string format_bytes(std::size_t bytes);                         // "1.5 GiB"
std::string format_count(std::size_t count, std::string_view noun);  // "1 agent", "2 agents"
std::string join(std::span<const std::string> parts, std::string_view separator = ", ");

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates);

std::string system_error_text(int error_number);

}  // namespace prorata
