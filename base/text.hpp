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

// A name as one word for a file or a systemd instance: all but letters, digits and ":_.-" becomes \xNN.
std::string escape_name(std::string_view name);

// `text` as one word for a POSIX shell, in quotes unless it needs none.
std::string shell_word(std::string_view text);

std::string lower_case(std::string_view text);  // of ASCII letters
std::string_view trim(std::string_view text);   // of white space

// The end of another program's output, made printable and put on one line.
std::string last_lines(std::string_view text, std::size_t count);

std::string format_bytes(std::size_t bytes);                         // "1.5 GiB"
std::string format_seconds(double seconds);                          // "1.25 s", "830 us"
std::string format_percent(double fraction);                         // "12.5%"
std::string format_count(std::size_t count, std::string_view noun);  // "1 agent", "2 agents"
std::string join(std::span<const std::string> parts, std::string_view separator = ", ");
// Like join(), but the parts after the first `most` are only counted: "a, b, and 3 more".
std::string join_some(std::span<const std::string> parts, std::size_t most, std::string_view separator = ", ");

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates);

std::string system_error_text(int error_number);

}  // namespace prorata
