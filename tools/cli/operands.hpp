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

// Prints the reader's warnings. `role` is "A" or "X" where there are two operands.
Array load_operand(const std::string& path, const ReadFlags& flags, std::string_view role = "");

// The same for a table whose rows are observations.
Array load_observations(const std::string& path, const ReadFlags& flags);

using Shape = std::vector<std::size_t>;
Shape shape_of(const Array& array);

// Of a stored matrix, with or without its @.
std::string bare_name(const std::string& name);

// A name can move between looking it up and using it.
void retry_if_replaced(const std::function<void()>& use);

// Refuses @NAME.
void require_file(const std::string& word, std::string_view role);

void require_one_place_to_run(const Options& options);
Client connect_or_start(const Options& options);  // local agents, if there is no cluster file

}  // namespace prorata::cli
