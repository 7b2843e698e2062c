#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

// One function for each command. They report failure by throwing.
namespace prorata::cli {

// The reading flags, unparsed. For multiply, a value that begins with "A=" or "X=" is for that operand alone.
struct ReadFlags {
  using Values = std::vector<std::string>;

  Values delimiter;
  Values decimal;
  Values header;
  Values index_column;
  Values skip_lines;
  Values drop;
  Values missing;
  Values fill;
  Values expand_to;
  Values total_rows;
  Values member;
  bool skip_incomplete = false;
};

struct Options {
  std::string cluster;  // empty: none given
  bool json = false;
  std::string node;
  std::string keys;
  std::optional<std::string> state;
  bool attached = false;
  std::vector<std::string> nodes;  // for up and down; none: all
  std::string ssh = "ssh";
  bool restart = false;
  bool install = false;
  std::vector<std::string> archives;
  bool force = false;
  std::vector<std::string> hosts;
  std::vector<std::string> clients;
  bool read_only = false;
  bool once = false;
  std::string listen = "127.0.0.1:7480";
  std::optional<double> wait_seconds;
  std::string left;  // A, or the only file
  std::string right;
  std::string output;
  std::string memory;
  std::string name;
  std::vector<std::string> files;  // for put, append and pca
  int axis = 0;
  std::string rows;
  bool transpose = false;
  std::string dtype;  // empty: the default
  std::string storage;
  bool sparse = false;
  bool dense = false;
  std::size_t agents = 0;
  ReadFlags reading;
  std::string target;
  std::string method = "lsqr";
  std::vector<std::string> categorical;
  double ridge = 0;
  std::string standard_errors;  // empty: the default
  std::size_t component_count = 0;
  std::string components;
  std::string plot;
  bool scale = false;
  bool no_center = false;
  std::optional<double> tolerance;
  std::optional<std::size_t> iterations;
  std::string report;
  std::string traces;
  std::optional<std::size_t> seed;
  std::optional<std::size_t> repetitions;
  std::string device = "opencl";
  bool benchmark = false;
  std::string size;
  char** argv = nullptr;

  [[nodiscard]] const std::string& cluster_file() const;
};

void agent(const Options& options);
void init(const Options& options);
void check(const Options& options);
void devices(const Options& options);
void keygen(const Options& options);
void up(const Options& options);
void down(const Options& options);
void drain(const Options& options);
void obey(const Options& options);
void status(const Options& options);
void top(const Options& options);
void dashboard(const Options& options);
void multiply(const Options& options);
void regress(const Options& options);
void pca(const Options& options);
void put(const Options& options);
void append(const Options& options);
void get(const Options& options);
void ls(const Options& options);
void rm(const Options& options);
void rebalance(const Options& options);
void simulate(const Options& options);

}  // namespace prorata::cli
