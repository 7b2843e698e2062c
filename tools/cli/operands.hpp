#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "prorata/client.hpp"
#include "sink/formats/matrix_file.hpp"
#include "tools/cli/commands.hpp"

// From the command line to files and a client. All throw InputError.
namespace prorata::cli {

ReadOptions options_for(const ReadFlags& flags, std::string_view role = "");

// Prints the reader's warnings. `role` is "A" or "X" where there are two operands.
Array load_operand(const std::string& path, const ReadFlags& flags, std::string_view role = "");
Array load_operand(const std::string& path, const ReadOptions& options);

// For an operand that cannot stay sparse.
Array dense_operand(const std::string& path, const Array& array, const ReadFlags& flags, std::string_view role);

using Shape = std::vector<std::size_t>;
Shape shape_of(const Array& array);

inline bool is_stored(const std::string& word) { return word.starts_with('@'); }

// The name of a stored matrix without its leading @, if it has one.
std::string bare_name(const std::string& name);

// Runs `use` again on NotFound, because a `put` can replace a matrix between its lookup and its use.
void retry_if_replaced(const std::function<void()>& use);

void require_file(const std::string& word, std::string_view role);

void require_one_place_to_run(const Options& options);
Client connect_or_start(const Options& options);  // local agents, if there is no cluster file

}  // namespace prorata::cli
