#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.hpp"

// One target for each reader of what others wrote. A target returns whatever the input is; anything that it throws
// is a find. libFuzzer drives them through entry.cpp, and the unit tests run their seeds.
namespace prorata::fuzz {

struct Target {
  bool (*run)(std::string_view input);  // returns whether the input was accepted to its end
  std::vector<std::string> (*seeds)();  // inputs that are
  std::string (*mutate)(const std::string& input, Random& random) = nullptr;  // for inputs with a structure
};

const std::map<std::string, Target>& targets();

bool run_agent(std::string_view input);
bool run_sink(std::string_view input);
std::vector<std::string> agent_seeds();
std::vector<std::string> sink_seeds();
std::string mutate_messages(const std::string& input, Random& random);

}  // namespace prorata::fuzz
