#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/bytes.hpp"
#include "compute/placement/surviving_blocks.hpp"
#include "compute/placement/work_order.hpp"
#include "consensus/membership.hpp"
#include "consensus/rate_model.hpp"
#include "consensus/water_filling.hpp"
#include "wire/observations.hpp"
#include "wire/stamp.hpp"

// Everything that agents and sinks say. Any message may be lost, repeated or overtaken: each states how
// things stand, and is sent again while it matters. docs/protocol.md shows them in sequence.
// Enumerators travel as the numbers that they are given here, so a number is never changed or used again.
namespace prorata {

// Between agents

struct Gossip {
  ViewId view;
  std::optional<Stamp> job;  // none: the standing agreement
  std::uint64_t pass = 0;
  Push push;
};

struct Heartbeat {
  Beat beat;
  std::uint64_t catalog_digest = 0;
  std::optional<Gossip> standing;  // only along the overlay's links
};

// The sender is stopping.
struct Farewell {};

// A coded matrix on the agents: a stored matrix or its transpose.
struct Part {
  Stamp id;  // of the job that uploaded it
  std::size_t manifest_bytes = 0;
  std::uint64_t manifest_hash = 0;
  Code code;
  std::vector<std::string> holders;
  std::vector<double> shares;  // by holder: those that the layout was made from

  bool operator==(const Part&) const = default;
};

// What a name stands for. Of two entries for one name, the higher rank wins.
struct Entry {
  std::string name;
  Stamp version;
  Precision precision = Precision::float64;
  std::size_t rows = 0;
  std::size_t columns = 0;
  bool removed = false;     // a tombstone
  std::vector<Part> parts;  // the matrix, then perhaps its transpose; none if it has no entries
  bool has_transpose = false;
  Stamp revision{};  // of the layout: a repair or a rebalancing keeps the version, and so never revives or undoes one
  std::size_t tolerate = 0;  // as asked for
  bool was_rebuilt = false;

  using Rank = std::pair<Stamp, Stamp>;
  [[nodiscard]] Rank rank() const { return {version, revision}; }
  bool operator==(const Entry&) const = default;
};

struct CatalogUpdate {
  static constexpr std::size_t entries_max = 32;

  std::vector<Entry> entries;
};

// Questions from a sink, each followed by its answer

struct Probe {
  Stamp request;
};

// An agent never offers this part of its memory budget for stored blocks, so that it can multiply even when it is full.
constexpr std::size_t working_reserve(std::size_t memory_budget) { return memory_budget / 8; }

struct Status {
  Stamp request;
  ViewId view;
  std::vector<std::string> members;
  std::uint64_t pass = 0;
  std::uint64_t rounds = 0;
  bool settled = false;
  double capacity = 0;  // work per second
  double share = 0;
  double backlog = 0;
  std::size_t memory_budget = 0;
  std::size_t memory_used = 0;
  std::size_t room = 0;  // as in a Bid
  std::size_t threads = 0;
  std::size_t jobs = 0;
  std::uint64_t rejected_messages = 0;
  std::string kernel;
  std::uint64_t file_digest = 0;               // of the settings that it runs with
  std::uint64_t keys_digest = 0;               // of those that it admits
  std::vector<std::uint64_t> start_digests{};  // of the settings that only a restart changes
  BlockTimes block_times;
  std::vector<std::string> lacking;  // stored matrices of which it should have blocks that it has not
  std::string disk_trouble{};
  std::size_t excess_bytes = 0;  // of stored blocks, beyond what its budget allows since that was lowered
};

// From a monitor.
struct Inspect {
  Stamp request;
  std::optional<std::uint64_t> reopen;  // a pass of the standing agreement, to be followed by another
};

struct Inspection {
  Stamp request;
  Status status;
  Observations observations;
};

// Times a link: it goes out with a payload, and comes back without.
struct Echo {
  Stamp request;
};

// What a job would send over the addressee's link.
struct Traffic {
  double link = 0;  // in bytes a second, as the sink measured it
  double upfront_bytes = 0;
  double bytes_per_work = 0;  // in the busier direction
};

struct Propose {
  Stamp request;
  double demand = 0;
  std::optional<WorkKind> kind;  // none: by overall rate and regardless of backlog, as for storing
  bool ignores_backlog = false;
  std::optional<Traffic> traffic{};
};

// Sent whenever it is asked for, and when the agent has its claim.
struct Bid {
  Stamp request;
  ViewId view;
  std::size_t members = 0;
  std::size_t room = 0;
  double standing_weight = 0;  // its standing share over an even one, which compares across views
  double backlog = 0;          // seconds, as it counts in this negotiation
  std::uint64_t pass = 0;
  std::optional<Claim> claim;
  double rate = 0;               // as it counts in this pass
  std::optional<double> finish;  // its estimate of the time that the negotiation seeks
};

enum class Verb : std::uint8_t {
  look = 0,
  prepare = 1,   // hold the entry's uploads until told what became of it
  commit = 2,    // move the name to it, if it is prepared here or has no parts
  withhold = 3,  // from a holder in doubt: let its sink neither prepare, commit nor cancel it any more
};

// All but a look are answered only once their effect is on disk.
struct List {
  Stamp request;
  std::string name;  // empty: all names
  Verb verb = Verb::look;
  std::optional<Entry> entry{};  // of that name, for any verb but look
};

struct Listed {
  Entry entry;
  std::vector<std::vector<bool>> stripes;  // by part: where this agent holds a block; empty if nowhere
  std::optional<double> moved{};           // how far this agent has got with a new layout
};

struct Listing {
  Stamp request;
  std::vector<Listed> entries;
  bool has_prepared = false;  // this and the next two: the question's entry, or a later one
  bool is_on_disk = false;
  std::string disk_trouble{};  // by which a restart would undo it
};

// Jobs

enum class Action : std::uint8_t {
  multiply = 0,  // return blocks times X
  fetch = 1,     // return the blocks themselves
  store = 2,     // take in blocks and keep them once an entry names them
  summa = 3,     // multiply blocks by a stored matrix, and keep the result for a store job to take
};

// Also renews the job's lease.
struct Receipt {
  Stamp job;
  std::uint64_t sequence = 0;
  std::uint64_t acknowledged = 0;  // the highest Pieces::sequence seen from the addressee
  Progress progress;
};

// New blocks.
struct ShardShape {
  Layout layout;
  std::size_t holder = 0;  // the addressee's number
  Precision precision = Precision::float64;
  std::size_t depth = 0;

  [[nodiscard]] std::size_t block_bytes() const {
    return saturating_product({layout.block_rows, depth, size_of(precision)});
  }
  [[nodiscard]] std::size_t bytes() const {
    return saturating_product({layout.blocks_of(holder).size(), block_bytes()});
  }
  bool operator==(const ShardShape&) const = default;
};

// Blocks that are on the agents already, for a job to read there.
struct SourcePart {
  static constexpr std::size_t working_blocks = 8;  // the least memory that reading and combining them takes

  Stamp part;
  SurvivingBlocks surviving;
  std::vector<std::string> holders;
  Precision precision = Precision::float64;
  std::size_t depth = 0;

  [[nodiscard]] std::size_t block_bytes() const {
    return saturating_product({surviving.layout.block_rows, depth, size_of(precision)});
  }
};

// The holders of a summa job's blocks, round whom the source passes in panels of its rows.
struct RingPlan {
  static constexpr std::size_t panels_held = 5;  // by each

  std::vector<std::string> holders;
  std::size_t panel_blocks = 1;
};

// The agent from which to get the attachment, in place of the sink.
struct Upstream {
  std::string name;
  double patience = 0;  // seconds, for any two further pieces
};

// Its payload is the whole attachment if that is small, and otherwise empty.
struct Open {
  Action action = Action::multiply;
  std::variant<Stamp, ShardShape> blocks;  // a stored part, or new ones
  std::size_t attachment_bytes = 0;        // of X, of the manifest to store, or of SummaInputs
  std::size_t piece_bytes = 0;
  Receipt receipt;
  std::optional<SourcePart> source{};  // the right operand of a summa job; the old layout, if a store job has one
  std::optional<RingPlan> ring{};
  std::optional<Upstream> upstream{};
  Arithmetic arithmetic = Arithmetic::native;
};

// Stands for a job's attachment where a block's number is expected.
inline constexpr BlockId attachment = std::numeric_limits<BlockId>::max();

// Bytes index * piece_bytes onward, of a block or of its result.
struct Piece {
  BlockId block = 0;
  std::uint32_t index = 0;

  auto operator<=>(const Piece&) const = default;
};

// From an agent it is also the sign of life for a job. A sink pulls only a manifest or SummaEvidence.
struct Pull {
  Stamp job;
  std::uint64_t sequence = 0;
  std::vector<Piece> pieces;
  bool is_done = false;     // the blocks of a summa or store job are all here, and the latter's on disk if there is one
  double progress = 0;      // towards that
  bool has_worked = false;  // on any job, since the last sign of life
  std::vector<BlockId> damaged{};  // the agent's stored blocks that fail their hashes, and that it will not deliver
};

// Its payload is the pieces, end to end. In answer to a Pull it has that sequence number; results have their
// own. Either way, whatever came under a lower number and has not arrived is taken to be lost.
struct Pieces {
  Stamp job;
  std::uint64_t sequence = 0;
  std::vector<Piece> pieces;
  bool wants_receipt = false;
};

enum class Stock : std::uint8_t {
  blocks = 0,  // of a stored part, or of the result of a summa job
  panels = 1,  // of the same job
  x = 2,       // the attachment of the same job
};

// A Pull from one agent to another, for the sake of a job.
struct Ask {
  static constexpr std::size_t pieces_max = 64;

  Stamp job;
  Stock stock = Stock::blocks;
  Stamp part;
  std::size_t piece_bytes = 0;
  std::uint64_t sequence = 0;
  std::vector<Piece> pieces;
};

// Its answer, as Pieces is a Pull's. One that is out of turn has the sequence number 0.
struct Give {
  Stamp job;
  Stock stock = Stock::blocks;
  std::uint64_t sequence = 0;
  std::vector<Piece> pieces;
  bool lacks = false;      // those pieces, and so has no payload
  bool is_damage = false;  // it lacks only those pieces' blocks, which fail their hashes, and has the part's others
};

struct Close {
  Stamp job;
  std::optional<JobSummary> ending{};
};

struct Refusal {
  enum class Reason : std::uint8_t {
    incompatible = 0,  // another cluster or protocol version
    unknown_job = 1,   // send the Open again
    busy = 2,          // earlier jobs have the memory, or the disk is at work; try again
    unable = 3,        // for good
    no_memory = 4,     // likewise: the job is too large for its budget
    no_disk = 5,       // likewise: its state directory cannot be written
  };

  Stamp job;
  Reason reason = Reason::unable;
  std::string text;
};

using Body = std::variant<Heartbeat, View, Gossip, Farewell, CatalogUpdate, Probe, Status, Inspect, Inspection, Echo,
                          Propose, Bid, List, Listing, Open, Receipt, Pull, Pieces, Ask, Give, Close, Refusal>;

struct Sender {
  std::string name;      // empty for a sink
  std::uint64_t id = 0;  // an agent's incarnation, or a sink's id
};

struct Message {
  Sender sender;
  std::uint64_t clock = 0;  // the highest Stamp::time that the sender knows
  Body body;
  Bytes payload;
  bool is_for_sink = false;  // an answer to a node that asked as a sink does
};

// Matrix data has connections of its own, so that it never delays anything else.
enum class Lane : std::uint8_t { control, bulk };

// Only a sink can dial, so whatever it asks for Pieces with also goes on the bulk lane.
inline Lane lane_of(const Message& message) {
  const Body& body = message.body;
  const bool asks_for_pieces =
      std::holds_alternative<Open>(body) || (std::holds_alternative<Pull>(body) && message.sender.name.empty());
  const bool has_pieces =
      std::holds_alternative<Echo>(body) || std::holds_alternative<Pieces>(body) || std::holds_alternative<Give>(body);
  return asks_for_pieces || has_pieces ? Lane::bulk : Lane::control;
}

}  // namespace prorata
