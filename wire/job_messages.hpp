#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compute/coding/packing.hpp"
#include "compute/placement/surviving_blocks.hpp"
#include "compute/placement/work_order.hpp"
#include "wire/stamp.hpp"
#include "wire/telemetry.hpp"

// The messages of a job, and of the transfers that serve it. messages.hpp has all others.
namespace prorata {

// One holder's blocks of a coded matrix.
struct ShardShape {
  Layout layout;
  HolderId holder = 0;
  Precision precision = Precision::float64;
  std::size_t depth = 0;  // the matrix's columns
  Packing packing{storage_of(precision)};

  [[nodiscard]] BlockFormats formats() const { return {layout, precision, packing, depth}; }
  [[nodiscard]] BlockFormat format_of(BlockId block) const {
    return formats().of(block).with_rows(layout.height_of(block));
  }
  [[nodiscard]] std::size_t bytes() const { return formats().bytes_of(layout.blocks_of(holder)); }
  bool operator==(const ShardShape&) const = default;
};

// A coded matrix that is on the agents already, for a job to read there.
struct SourcePart {
  static constexpr std::size_t working_blocks = 8;  // the least memory, in blocks, for reading and combining them

  Stamp part;
  SurvivingBlocks surviving;
  ByHolder<std::string> holders;
  Precision precision = Precision::float64;
  std::size_t depth = 0;
  Packing packing{storage_of(precision)};

  [[nodiscard]] std::size_t working_bytes() const {
    return saturating_product({working_blocks, formats().parity.bytes()});
  }
  [[nodiscard]] BlockFormats formats() const { return {surviving.layout, precision, packing, depth}; }
};

// The agent from which to get X, in place of the sink.
struct Upstream {
  std::string name;
  double patience = 0;  // seconds to wait for each further two pieces before turning to the sink
};

// The blocks that a job works on: those of a stored part, or new ones.
using JobBlocks = std::variant<Stamp, ShardShape>;

// Return blocks times X.
struct MultiplySpec {
  JobBlocks blocks;
  std::size_t x_bytes = 0;
  Arithmetic arithmetic = Arithmetic::native;
  std::optional<Upstream> upstream{};
};

// Return sums of stored blocks, each transposed times its weights. A group of blocks gives one partial sum, in float64,
// which goes by the number of the group's first block. The input is the blocks' weights, in their order here.
struct TransposeSpec {
  Stamp blocks;
  std::vector<std::vector<BlockId>> groups;
  std::size_t weights_bytes = 0;
  Arithmetic arithmetic = Arithmetic::native;
};

// Take in blocks from the sink, and keep them once an entry names them.
struct UploadSpec {
  ShardShape blocks;
  std::size_t manifest_bytes = 0;
  // A matrix that arrives piece by piece goes up in a series of jobs, each with more stripes than the one before.
  std::optional<Stamp> continues{};  // the job whose blocks this one takes over
  bool is_last = true;
};

// Like UploadSpec, but make the blocks from another layout of the same matrix.
struct RelayoutSpec {
  ShardShape blocks;
  std::size_t manifest_bytes = 0;
  SourcePart source;
};

// Multiply stored blocks by the stored matrix `source`, and keep the result for a relayout job to take.
struct SummaSpec {
  static constexpr std::size_t panels_held = 5;  // by each holder

  Stamp blocks;
  std::size_t inputs_bytes = 0;  // of the SummaInputs
  SourcePart source;
  ByHolder<std::string> ring;  // the holders of `blocks`, who pass the panels of `source` on
  std::size_t panel_blocks = 1;
};

using JobSpec = std::variant<MultiplySpec, TransposeSpec, UploadSpec, RelayoutSpec, SummaSpec>;

inline JobBlocks blocks_of(const JobSpec& spec) {
  return std::visit([](const auto& kind) { return JobBlocks(kind.blocks); }, spec);
}

inline bool has_new_blocks(const JobSpec& spec) { return std::holds_alternative<ShardShape>(blocks_of(spec)); }

enum class Content : std::uint8_t {
  new_blocks = 0,     // from the sink, which encodes them
  stored_blocks = 1,  // of a stored part or a SUMMA job's result, from their holder
  x = 2,              // from the sink or a relay
  manifest = 3,       // from the sink to a new holder, or from a holder to a sink
  summa_inputs = 4,
  summa_panels = 5,
  summa_evidence = 6,
  stored_entries = 7,  // that a sink reads
};

constexpr bool is_pulled_by_sinks(Content content) {
  return content == Content::manifest || content == Content::summa_evidence;
}

// What a job needs from its sink besides blocks: X, a manifest or SummaInputs. `bytes` is 0 if it needs nothing.
struct JobInput {
  Content content = Content::x;
  std::size_t bytes = 0;
};

inline JobInput input_of(const JobSpec& spec) {
  if (const auto* multiply = std::get_if<MultiplySpec>(&spec)) return {Content::x, multiply->x_bytes};
  if (const auto* transpose = std::get_if<TransposeSpec>(&spec)) return {Content::x, transpose->weights_bytes};
  if (const auto* upload = std::get_if<UploadSpec>(&spec)) return {Content::manifest, upload->manifest_bytes};
  if (const auto* relayout = std::get_if<RelayoutSpec>(&spec)) return {Content::manifest, relayout->manifest_bytes};
  if (const auto* summa = std::get_if<SummaSpec>(&spec)) return {Content::summa_inputs, summa->inputs_bytes};
  return {};
}

// From the sink: how the job stands. It also renews the job's lease.
struct Receipt {
  Stamp job;
  std::uint64_t sequence = 0;
  std::uint64_t acknowledged = 0;  // the highest Results::sequence seen from the addressee
  Progress progress;
};

// How long a sink waited for a job that ended with one Results. An agent cannot time that itself: under a CPU quota it
// computes a short batch at full speed, and pays for it by being stopped while the next Open waits for it.
struct Turnaround {
  Stamp job;
  double seconds = 0;
};

// For monitors: the call of a client to which a job belongs. One product may take many jobs, for its waves, its
// segments and its further attempts.
struct CallTag {
  std::uint64_t time = 0;  // with the job's sink, a Stamp that is no job's
  std::string title;
  double elapsed = 0;  // seconds since the call began
  double work = 0;     // of the whole call; 0 if unknown
};

// Starts a job. Its payload is the whole JobInput if that is small, and otherwise empty.
struct Open {
  JobSpec spec;
  std::size_t piece_bytes = 0;
  Receipt receipt;
  std::optional<Turnaround> previous{};  // of this sink on this agent
  std::optional<CallTag> call{};
};

// From an agent: its sign of life for a job.
struct JobStatus {
  Stamp job;
  std::uint64_t sequence = 0;
  bool is_done = false;            // the job has all blocks that it keeps, on disk if they are to be stored
  double progress = 0;             // from 0 to 1
  bool has_worked = false;         // whether the agent has worked on any job since the last status
  std::vector<BlockId> damaged{};  // stored blocks that fail their hashes, and will not be delivered
};

// Numbers the objects of one Content: blocks by their BlockId, panels in order, and a single object as 0.
using ObjectId = std::uint32_t;

// The bytes of an object from index * piece_bytes onward.
struct Piece {
  ObjectId object = 0;
  std::uint32_t index = 0;

  auto operator<=>(const Piece&) const = default;
};

// How an agent has spent the seconds since a job was opened on it. For the rest, its results were in flight.
struct AgentTimes {
  double computing = 0;  // for this job, or for others that had their turn
  double awaiting_operands = 0;
};

// What an agent sends its sink unasked: the results of blocks. Its payload is the pieces, end to end.
struct Results {
  Stamp job;
  std::uint64_t sequence = 0;
  std::vector<Piece> pieces;
  bool wants_receipt = false;
  // The agent has dropped the job, because this one message has all that was asked of it. That saves a Close, and if
  // there is more to do, the sink opens the job again.
  bool is_final = false;
  AgentTimes times{};
};

// Asks a sink or an agent for pieces. A Pull without pieces only asks for an answer, which reveals earlier losses.
struct Pull {
  static constexpr std::size_t pieces_max = 64;  // the most that an agent serves for one Pull

  Stamp job;  // for which the pieces are wanted
  Content content = Content::new_blocks;
  Stamp owner;  // the job or stored part that has them
  std::size_t piece_bytes = 0;
  std::uint64_t sequence = 0;
  std::vector<Piece> pieces{};
};

// Asks a holder for entries of one stored block: those in the given rows and columns, as they are held. The answer is a
// Pieces. A Read without rows only asks for an answer, as an empty Pull does.
struct Read {
  static constexpr std::size_t ranges_max = 1024;  // of rows, and of columns

  Stamp request;
  Stamp part;
  std::uint64_t sequence = 0;
  BlockId block = 0;
  std::vector<RowRange> rows{};
  std::vector<RowRange> columns{};
};

// Answers a Pull, under its sequence number: pieces that were pulled under a lower number and have not arrived are
// lost. An answer that overtakes earlier ones has the number 0. The payload is the delivered pieces, end to end.
struct Pieces {
  enum class State : std::uint8_t {
    delivered = 0,
    lacking = 1,  // the sender does not have them
    damaged = 2,  // their blocks fail their hashes; the sender may have others
  };

  Stamp job;
  Content content = Content::new_blocks;
  std::uint64_t sequence = 0;
  std::vector<Piece> pieces;
  State state = State::delivered;
};

struct Close {
  Stamp job;
};

// For monitors. It goes to one agent that took part, and after a long call to a second one too.
struct CallEnd {
  Stamp call;
  std::shared_ptr<const telemetry::CallSummary> summary;
  bool is_copy = false;  // so that the call is counted once
};

struct Refusal {
  enum class Reason : std::uint8_t {
    incompatible = 0,  // another cluster or protocol version
    unknown_job = 1,   // send the Open again
    busy = 2,          // earlier jobs have the memory, or the disk is at work; try again
    unable = 3,        // final for this job
    no_memory = 4,     // final: the job is too large for the agent's budget
    no_disk = 5,       // final: the agent's state directory cannot be written
    forbidden = 6,     // final: the client's key is read-only
  };

  Stamp job;
  Reason reason = Reason::unable;
  std::string text;
};

}  // namespace prorata
