#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/bytes.hpp"
#include "compute/kernels/storage.hpp"
#include "consensus/membership.hpp"
#include "consensus/rate_model.hpp"
#include "consensus/water_filling.hpp"
#include "prorata/reports.hpp"
#include "wire/job_messages.hpp"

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

struct Farewell {};

// A coded matrix on the agents: a stored matrix or its transpose.
struct Part {
  Stamp id;  // of the job that uploaded it
  std::size_t manifest_bytes = 0;
  std::uint64_t manifest_hash = 0;
  Code code;
  ByHolder<std::string> holders;
  ByHolder<double> shares;                      // the shares from which the layout was made
  std::size_t bytes = 0;                        // of all its blocks and manifests; unknown, and so 0, in state format 1
  std::vector<std::string> manifest_holders{};  // empty: all holders

  bool operator==(const Part&) const = default;
};

// The catalog's record of a *segment*: consecutive rows of one version of a stored matrix. A put makes a version of one
// segment, each append adds one, and a merge replaces several by one. A row never changes within a version, so any
// segment that has it will do. The catalog keeps the entries that no other covers().
struct Entry {
  static constexpr double link_discount_min = 1e-6;

  std::string name;
  Stamp version;
  Precision precision = Precision::float64;
  std::size_t rows = 0;
  std::size_t columns = 0;
  bool removed = false;     // a tombstone
  std::vector<Part> parts;  // the matrix, then perhaps its transpose; none for an empty matrix
  bool has_transpose = false;
  Stamp revision{};          // of the layout; a repair raises this and not `version`, so it never undoes a put or an rm
  std::size_t tolerate = 0;  // as asked for
  bool was_rebuilt = false;
  Storage storage = storage_of(precision);
  Orientation orientation{};  // `rows` and `columns` are those that the agents hold
  std::size_t first_row = 0;
  std::vector<std::string> voters{};            // who decide which append comes after these rows; if empty, the holders
  std::vector<std::string> electors{};          // of an append: the voters of the rows before it
  std::optional<std::size_t> sparse_entries{};  // in these rows, if the matrix is sparse
  // By node behind a slow link: the part of its claim that it is given. Agents time no links, so repairs go by this.
  std::map<std::string, double> link_discounts{};
  std::string author{};  // for the log: the client that committed it, as the agent knows that client

  using Rank = std::pair<Stamp, Stamp>;  // no two entries have the same
  [[nodiscard]] Rank rank() const { return {version, revision}; }
  [[nodiscard]] RowRange range() const { return {first_row, rows}; }
  [[nodiscard]] bool is_sparse() const { return sparse_entries.has_value(); }
  // Integers are rounded back to what they were, and sparse blocks are only ever copied.
  [[nodiscard]] bool is_rebuilt_exactly() const { return is_integer(storage) || is_sparse(); }
  [[nodiscard]] double entry_count() const {
    return sparse_entries ? real(rows + *sparse_entries) : real(rows) * real(columns);
  }
  [[nodiscard]] double link_discount(const std::string& node) const {
    const auto found = link_discounts.find(node);
    return found == link_discounts.end() ? 1 : found->second;
  }
  [[nodiscard]] bool is_append() const { return !electors.empty(); }

  // Whether `other`, an entry for the same name, is this one or is made obsolete by it.
  [[nodiscard]] bool covers(const Entry& other) const {
    if (version != other.version) return version > other.version;
    if (range() == other.range()) return revision >= other.revision;
    return first_row <= other.first_row && range().end() >= other.range().end();
  }
  bool operator==(const Entry&) const = default;
};

// Sent upstream by an agent whose catalog differs from the digest in a Heartbeat. Names are spread over buckets by
// their hashes, and the answer is a CatalogUpdate with only the buckets that differ.
struct CatalogDigests {
  static constexpr std::size_t bucket_count = 256;

  std::vector<std::uint64_t> buckets = std::vector<std::uint64_t>(bucket_count);

  static std::size_t bucket_of(std::string_view name) { return hash_of(name) % bucket_count; }
};

struct CatalogUpdate {
  static constexpr std::size_t entries_max = 32;

  std::vector<Entry> entries;
  bool is_catch_up = false;  // it answers CatalogDigests, so the entries may be of any age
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
  std::uint64_t keys_digest = 0;               // of the keys that it admits
  std::vector<std::uint64_t> start_digests{};  // of the settings that only a restart changes
  BlockTimes block_times;
  std::vector<std::string> lacking;  // stored matrices whose blocks on this agent are missing or damaged, sorted
  std::string disk_trouble{};
  std::size_t excess_bytes = 0;  // stored bytes beyond its budget, after the budget was lowered
  std::string simd{};
  Storing storing = Storing::yes;
  bool has_uploads = false;   // new blocks that are on their way to it
  bool has_prepared = false;  // blocks whose commit is not settled
  bool has_state_directory = false;
  std::string device = "cpu";
  std::string device_name{};
};

// Tells one node to take no more stored blocks. Every addressee answers with its Status.
struct Drain {
  enum class Phase : std::uint8_t {
    begin = 0,   // for the length of a lease, which repeating this renews
    finish = 1,  // until the agent restarts
    cancel = 2,
  };

  Stamp request;
  std::string node;
  Phase phase = Phase::begin;
};

// From a monitor.
struct Inspect {
  Stamp request;
  std::optional<std::uint64_t> reopen;  // asks for a new pass of the standing agreement after this one
  bool wants_history = false;
};

struct Inspection {
  Stamp request;
  Status status;
  std::shared_ptr<const telemetry::Observations> observations;
};

// Times a link: the sink sends an Echo with a payload, and the agent returns it without.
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
  std::optional<WorkKind> kind;  // none: by overall rate
  bool ignores_backlog = false;
  std::optional<Traffic> traffic{};
  bool is_lasting = false;  // for a layout that will be stored, which outlasts any backlog
};

// Answers each Propose, and is sent again as soon as the agent has its claim.
struct Bid {
  Stamp request;
  ViewId view;
  std::size_t members = 0;
  std::size_t room = 0;
  double standing_weight = 0;  // its standing share times `members`, which is comparable across views
  double backlog = 0;          // seconds, as in its Stake
  std::uint64_t pass = 0;
  std::optional<Claim> claim;
  double rate = 0;               // as in its Stake for this pass
  std::optional<double> finish;  // its current estimate of the common finishing time T
  Storing storing = Storing::yes;
};

struct List {
  Stamp request;
  std::string name;  // empty: all names
};

struct Listed {
  Entry entry;
  std::vector<std::vector<bool>> stripes;  // by part: where this agent holds a block; empty if nowhere
  std::optional<double> moved{};           // how far this agent has got with a new layout
};

struct Listing {
  Stamp request;
  std::vector<Listed> entries;
};

// One step of the two-phase commit of an entry. An agent answers only when the step's effect is on its disk.
struct CommitRequest {
  enum class Phase : std::uint8_t {
    prepare = 0,   // keep the entry's blocks until its fate is known
    commit = 1,    // move the name to the entry, if that is prepared here or has no parts
    fence = 2,     // from a holder in doubt: ignore the entry's sink from now on
    withdraw = 3,  // forget an append that is prepared and not fenced, but keep its upload for another try
  };

  Stamp request;
  Phase phase = Phase::prepare;
  Entry entry;
};

struct CommitReply {
  Stamp request;
  std::optional<Listed> current{};  // the entry that this agent knows in the place of the request's
  bool has_prepared = false;        // it has prepared the request's entry, or knows a later one
  bool is_on_disk = false;          // whether `current` would outlive a restart
  std::string disk_trouble{};       // why `current` is not on disk
  bool has_upload = false;          // the job that uploaded the request's entry is still open
  bool remembers = false;           // it cannot have forgotten a vote on an append to this version
  bool has_leftovers = false;       // its disk has files that it would have removed if it could
};

using BodyVariant = std::variant<Heartbeat, View, Gossip, Farewell, CatalogDigests, CatalogUpdate, Probe, Status,
                                 Inspect, Inspection, Echo, Propose, Bid, List, Listing, CommitRequest, CommitReply,
                                 Open, Receipt, JobStatus, Results, Pull, Read, Pieces, Close, Refusal, Drain, CallEnd>;

// The special members are defined once, in messages.cpp, because they take seconds to compile in each file.
struct Body : BodyVariant {
  using BodyVariant::BodyVariant;
  Body();
  Body(const Body& other);
  Body(Body&& other) noexcept;
  Body& operator=(const Body& other);
  Body& operator=(Body&& other) noexcept;
  ~Body();
};

struct Sender {
  std::string name;      // empty for a sink
  std::uint64_t id = 0;  // an agent's incarnation, or a sink's id
  // A client's name. With keys, the agent's shell sets both of these by the key that the connection has proved.
  std::string client{};
  bool is_read_only = false;
};

struct Message {
  Sender sender;
  std::uint64_t clock = 0;  // the highest Stamp::time that the sender knows
  Body body;
  Bytes payload;
  bool is_for_sink = false;  // an answer to the sink inside an agent (Maintenance)
};

// Matrix data has connections of its own, so that it never delays control messages.
enum class Lane : std::uint8_t { control, bulk };

Lane lane_of(const Message& message);

// Throws Malformed if a client has sent what only nodes may, or if the message acts on a job that is not its sender's.
void require_fitting_sender(const Message& message);

// The request or job of a message that would change what is stored, and so is refused from a read-only client.
std::optional<Stamp> write_request_in(const Message& message);

// The highest of the counters in a message that its receiver would adopt and count on from.
std::uint64_t highest_counter(const Message& message);

}  // namespace prorata
