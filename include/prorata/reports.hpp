#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "prorata/matrix.hpp"

namespace prorata {

/// One node's part in a job.
struct AgentReport {
  std::string name;
  double share = 0;               ///< its own result from consensus
  std::size_t rows_computed = 0;  ///< parity included
  double seconds = 0;             ///< until its last result arrived
};

/// Where the seconds of a call went. While the agents work, the time is divided as they spent it on average.
struct Timing {
  double agreeing = 0;   ///< on the shares, and timing the links
  double sending = 0;    ///< preparing the operands, and the agents' waits for them
  double computing = 0;  ///< with the agents' turns for other jobs
  double receiving = 0;  ///< results on their way
  double checking = 0;   ///< decoding and checking the result, and putting it together
};

struct Report {
  double seconds = 0;               ///< from operands in memory to the checked result in memory
  std::size_t rows_rebuilt = 0;     ///< result rows obtained through parity blocks
  std::vector<std::string> faulty;  ///< agents caught returning wrong numbers
  std::vector<AgentReport> agents;  ///< every node, in the cluster file's order
  std::vector<std::string> warnings;
  Timing timing{};
  std::string bottleneck{};  ///< a sentence if the client's own link or CPU held the call back, and otherwise empty
  /// Those of `warnings` that change what the result means, such as an overflow. The others are about the cluster.
  std::vector<std::string> caveats{};
};

/// A result that has passed its check.
struct Product {
  Matrix matrix;
  Report report;
};

struct SparseRows {
  SparseMatrix matrix;
  Report report;
};

struct ColumnMoments {
  std::vector<Moments> columns;
  Report report;
};

enum class MatrixState : std::uint8_t {
  whole,
  degraded,  ///< some blocks are missing, and parity makes up for them
  repairing,
  rebalancing,
  lost,  ///< unusable until holders return
};

constexpr const char* name_of(MatrixState state) {
  constexpr std::array names{"whole", "degraded", "repairing", "rebalancing", "lost"};
  return names.at(static_cast<std::size_t>(state));
}

struct MatrixInfo {
  std::string name;
  std::size_t rows = 0;
  std::size_t columns = 0;
  Precision precision = Precision::float64;
  bool has_transpose = false;
  int can_lose = 0;      ///< further agents, counting only those that answered; -1 if it has lost too many
  bool rebuilt = false;  ///< some of its rows were once rebuilt from parity, and match what was put only to rounding
  MatrixState state = MatrixState::whole;
  double progress = 0;  ///< of a repair or a rebalancing
  Storage storage = storage_of(precision);
  std::size_t bytes = 0;                  ///< on all agents together, with parity and manifests
  bool is_complex = false;                ///< then `precision` and `storage` are those of its real and imaginary parts
  int axis = 0;                           ///< as in PutOptions
  std::size_t segments = 1;               ///< each append adds one, until they are merged
  std::optional<std::size_t> nonzeros{};  ///< only if it is held sparse: its entries, with any zeros that were given

  [[nodiscard]] bool is_moving() const { return state == MatrixState::repairing || state == MatrixState::rebalancing; }
};

/// What rebalance() did.
struct Rebalanced {
  MatrixInfo matrix;
  std::size_t blocks = 0;  ///< in the new layout, parity included
  std::size_t blocks_moved = 0;
  std::size_t bytes_moved = 0;
  std::size_t blocks_rebuilt = 0;  ///< of data, from parity
  std::vector<std::string> warnings;
};

/// Seconds for one block in an agent's latest batches of one kind of work, scaled to its latest block's size.
struct BlockTimes {
  std::size_t count = 0;  ///< of batches
  double q1 = 0;
  double median = 0;
  double q3 = 0;
  double max = 0;
  double outliers = 0;              ///< the fraction that lies more than 1.5 interquartile ranges beyond a quartile
  std::size_t rows = 0;             ///< of that block
  std::vector<double> quantiles{};  ///< 0% to 100%, each batch weighted by its work; for the simulator
  std::size_t batch_rows = 0;       ///< of an average batch, whose blocks all count as equally fast
};

/// Whether an agent takes stored blocks. It computes one-shot products in any case.
enum class Storing : std::uint8_t {
  yes = 0,
  no = 1,  ///< by `store: false` in the cluster file
  draining = 2,
  drained = 3,  ///< until it is restarted
};

constexpr const char* name_of(Storing storing) {
  constexpr std::array names{"yes", "no", "draining", "drained"};
  return names.at(static_cast<std::size_t>(storing));
}

/// What drain() did.
struct Drained {
  std::vector<MatrixInfo> matrices;  ///< that had blocks on the node, as they are now
  std::size_t bytes_moved = 0;
  std::vector<std::string> warnings;
};

/// What stopping some agents would do to the stored matrices. All of these are names.
struct StopForecast {
  bool is_known = false;                ///< whether any agent answered
  std::vector<std::string> unusable{};  ///< while those agents are down
  std::vector<std::string> lost{};      ///< even once they are back, for lack of state directories
  std::vector<std::string> weakened{};  ///< not lost, but some blocks would have to be rebuilt for the same reason
  std::vector<std::string> nodes_without_state{};  ///< among those agents
};

struct AgentStatus {
  std::string name;
  std::string address;
  bool up = false;
  std::string trouble;  ///< why it is not up
  double capacity = 0;  ///< GFLOP/s
  double share = 0;
  double backlog = 0;  ///< seconds of queued work
  std::size_t memory_used = 0;
  std::size_t memory_budget = 0;
  std::size_t threads = 0;
  std::size_t jobs = 0;
  std::uint64_t rounds = 0;  ///< of its last standing agreement
  std::uint64_t rejected_messages = 0;
  std::string kernel;         ///< OpenBLAS's
  bool file_differs = false;  ///< it runs with other settings than the client's cluster file has
  BlockTimes block_times;
  std::string simd{};  ///< the instruction set of its own kernels, such as "AVX2"
  Storing storing = Storing::yes;
  std::string device = "cpu";  ///< or such as "opencl:0"
  std::string device_name{};   ///< the driver's name for it; empty for the CPU
};

struct ClusterStatus {
  bool settled = false;  ///< all who answered have finished the same agreement, whose members are exactly they
  std::vector<AgentStatus> agents;
  std::vector<std::string> warnings;  ///< that cluster files or keys differ
};

/// What a call is waiting for.
struct Activity {
  const char* phase = "";  ///< such as "agreeing" or "computing"
  double fraction = 0;     ///< of that phase
  std::size_t bytes = 0;   ///< sent so far, in a put or an append that goes piece by piece
};

}  // namespace prorata
