#pragma once

#include <cstddef>
#include <optional>
#include <string>

// One function for each command. They report failure by throwing.
namespace prorata::cli {

struct Options {
  std::string cluster;  // empty: none given
  bool json = false;
  std::string node;
  bool attached = false;
  std::optional<double> wait_seconds;
  std::string left;  // A, or the file to put
  std::string right;
  std::string output;
  std::string name;
  bool transpose = false;
  std::size_t agents = 0;
  char** argv = nullptr;

  // Throws InputError if there is none.
  [[nodiscard]] const std::string& cluster_file() const;
};

void agent(const Options& options);
void check(const Options& options);
void status(const Options& options);
void multiply(const Options& options);
void put(const Options& options);
void get(const Options& options);
void ls(const Options& options);
void rm(const Options& options);

}  // namespace prorata::cli
