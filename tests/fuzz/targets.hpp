#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.hpp"
#include "sink/formats/array.hpp"
#include "sink/formats/read_options.hpp"

// One target for each reader of what others wrote. A target returns whatever the input is; anything that it throws
// is a find. libFuzzer drives them through entry.cpp, and the unit tests run their seeds.
namespace prorata::fuzz {

struct Target {
  bool (*run)(std::string_view input);  // returns whether the input was accepted to its end
  std::vector<std::string> (*seeds)();  // inputs that are
  std::string (*mutate)(const std::string& input, Random& random) = nullptr;  // for inputs with a structure
};

const std::map<std::string, Target>& targets();

// Whether `read` returns. A refusal must be an InputError with one line of text that is safe to show.
bool accepts(const std::function<void()>& read);
// Parses a matrix file and reads its last entry, so that ASan sees a wrong shape.
Array read_and_touch(std::string_view file, const ReadOptions& options);

bool run_agent(std::string_view input);
bool run_sink(std::string_view input);
bool run_matrix_file(std::string_view input);
bool run_npz(std::string_view input);
bool run_archive(std::string_view input);
bool run_segments(std::string_view input);
std::vector<std::string> agent_seeds();
std::vector<std::string> sink_seeds();
std::vector<std::string> matrix_file_seeds();
std::vector<std::string> npz_seeds();
std::vector<std::string> archive_seeds();
std::vector<std::string> segments_seeds();
std::string mutate_messages(const std::string& input, Random& random);

}  // namespace prorata::fuzz
