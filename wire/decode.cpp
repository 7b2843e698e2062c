#include <fmt/format.h>

#include <set>
#include <utility>

#include "base/address.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "wire/codec.hpp"
#include "wire/fields.hpp"
#include "wire/transfer.hpp"

namespace prorata {
namespace {

using fields::read;
using fields::read_amount;
using fields::read_counter;
using fields::read_enum;
using fields::read_name;
using fields::read_names;
using fields::read_text;
using fields::read_view_id;

std::string read_address(const std::string& text) {
  try {
    return parse_address(text).text();
  } catch (const InputError&) {
    throw Malformed("expected a valid address");
  }
}

double read_fraction(double value) { return std::min(read_amount(value), 1.0); }

std::size_t read_piece_bytes(std::uint64_t bytes) {
  require(bytes >= 8 && bytes <= piece_bytes_max && bytes % 8 == 0, "a possible piece size");
  return bytes;
}

Gossip read(const proto::Gossip& in) {
  require(in.lo() <= in.hi(), "an ordered range");
  if (in.settled()) read_amount(in.hi());
  return {
      .view = read_view_id(in.view()),
      .job = in.has_job() ? std::optional(read(in.job())) : std::nullopt,
      .pass = read_counter(in.pass()),
      .push = {
          .round = read_counter(in.round()),
          .total = {.work = read_amount(in.work()), .rate = read_amount(in.rate()), .demand = read_amount(in.demand())},
          .window = read_counter(in.window()),
          .hops = read_counter(in.hops()),
          .range = {.lo = in.lo(), .hi = in.hi()},
          .settled = in.settled()}};
}

Heartbeat read(const proto::Heartbeat& in, const Sender& sender) {
  const auto instant = [](bool present, std::int64_t count) {
    return present ? std::optional(Instant(Duration(count))) : std::nullopt;
  };
  return {.beat = {.sender = {.name = read_name(sender.name),
                              .address = read_address(in.address()),
                              .incarnation = sender.id},
                   .view = read_view_id(in.view()),
                   .asks = instant(in.has_asks(), in.asks()),
                   .answers = instant(in.has_answers(), in.answers()),
                   .peers = in.peers(),
                   .roster_digest = in.roster_digest(),
                   .is_roll_call = in.is_roll_call()},
          .catalog_digest = in.catalog_digest(),
          .standing = in.has_standing() ? std::optional(read(in.standing())) : std::nullopt};
}

View read(const proto::View& in) {
  const auto size = static_cast<std::size_t>(in.members_size());
  require(size >= 1 && size <= limits::nodes, "a view of a possible size");
  View view{.id = read_view_id(in.id()), .members = {}, .links = {}};
  std::set<std::string> names;
  for (const proto::Member& member : in.members()) {
    const std::set<std::size_t> targets(member.sends_to().begin(), member.sends_to().end());
    require(names.insert(member.name()).second, "members of distinct names");
    require(!targets.contains(view.members.size()) && (targets.empty() || *targets.rbegin() < size),
            "links to other members");
    view.members.push_back({.name = read_name(member.name()),
                            .address = read_address(member.address()),
                            .incarnation = member.incarnation()});
    view.links.emplace_back(targets.begin(), targets.end());
  }
  require(!find_gap(view.links), "a strongly connected overlay");
  return view;
}

CatalogDigests read(const proto::CatalogDigests& in) {
  require(std::cmp_equal(in.buckets_size(), CatalogDigests::bucket_count), "a digest for each bucket");
  return {{in.buckets().begin(), in.buckets().end()}};
}

CatalogUpdate read(const proto::CatalogUpdate& in) {
  require(std::cmp_less_equal(in.entries_size(), CatalogUpdate::entries_max), "few entries at a time");
  CatalogUpdate update{.entries = {}, .is_catch_up = in.is_catch_up()};
  for (const proto::Entry& entry : in.entries()) update.entries.push_back(read(entry));
  return update;
}

BlockTimes read(const proto::BlockTimes& in) {
  require(in.quantiles_size() <= 1024, "a list of a possible length");
  std::ranges::for_each(in.quantiles(), read_amount);
  return {.count = in.count(),
          .q1 = read_amount(in.q1()),
          .median = read_amount(in.median()),
          .q3 = read_amount(in.q3()),
          .max = read_amount(in.max()),
          .outliers = read_fraction(in.outliers()),
          .rows = in.rows(),
          .quantiles = {in.quantiles().begin(), in.quantiles().end()},
          .batch_rows = in.batch_rows()};
}

Status read(const proto::Status& in) {
  return {.request = read(in.request()),
          .view = read_view_id(in.view()),
          .members = read_names(in.members()),
          .pass = in.pass(),
          .rounds = in.rounds(),
          .settled = in.settled(),
          .capacity = read_amount(in.capacity()),
          .share = read_amount(in.share()),
          .backlog = read_amount(in.backlog()),
          .memory_budget = in.memory_budget(),
          .memory_used = in.memory_used(),
          .room = in.room(),
          .threads = in.threads(),
          .jobs = in.jobs(),
          .rejected_messages = in.rejected_messages(),
          .kernel = read_text(in.kernel()),
          .file_digest = in.file_digest(),
          .keys_digest = in.keys_digest(),
          .start_digests = {in.start_digests().begin(), in.start_digests().end()},
          .block_times = read(in.block_times()),
          .lacking = read_names(in.lacking(), limits::catalog_names),
          .disk_trouble = read_text(in.disk_trouble()),
          .excess_bytes = in.excess_bytes(),
          .simd = read_text(in.simd()),
          .storing = read_enum(in.storing(), Storing::drained),
          .has_uploads = in.has_uploads(),
          .has_prepared = in.has_prepared(),
          .has_state_directory = in.has_state_directory(),
          .device = read_text(in.device()),
          .device_name = read_text(in.device_name())};
}

Drain read(const proto::Drain& in) {
  return {read(in.request()), read_name(in.node()), read_enum(in.phase(), Drain::Phase::cancel)};
}

Inspect read(const proto::Inspect& in) {
  return {.request = read(in.request()),
          .reopen = in.has_reopen() ? std::optional(in.reopen()) : std::nullopt,
          .wants_history = in.wants_history()};
}

Inspection read(const proto::Inspection& in) {
  return {.request = read(in.status().request()),
          .status = read(in.status()),
          .observations = telemetry::validated(in.observations())};
}

Propose read(const proto::Propose& in) {
  require(in.demand() >= 1 && in.demand() < 1e40, "a possible demand");
  require(
      !in.has_link() || (in.link() >= 1 && in.link() < 1e15 && in.upfront_bytes() < 1e20 && in.bytes_per_work() <= 64),
      "possible traffic");
  const Traffic traffic{.link = in.link(),
                        .upfront_bytes = read_amount(in.upfront_bytes()),
                        .bytes_per_work = read_amount(in.bytes_per_work())};
  return {.request = read(in.request()),
          .demand = in.demand(),
          .kind = in.has_kind() ? std::optional(read_enum(in.kind(), WorkKind::sparse)) : std::nullopt,
          .ignores_backlog = in.ignores_backlog(),
          .traffic = in.has_link() ? std::optional(traffic) : std::nullopt,
          .is_lasting = in.is_lasting()};
}

Bid read(const proto::Bid& in) {
  const Claim claim{.work = read_amount(in.claim()), .margin = read_amount(in.margin())};
  return {.request = read(in.request()),
          .view = read_view_id(in.view()),
          .members = in.members(),
          .room = in.room(),
          .standing_weight = read_amount(in.standing_weight()),
          .backlog = read_amount(in.backlog()),
          .pass = in.pass(),
          .claim = in.has_claim() ? std::optional(claim) : std::nullopt,
          .rate = read_amount(in.rate()),
          .finish = in.has_finish() ? std::optional(read_amount(in.finish())) : std::nullopt,
          .storing = read_enum(in.storing(), Storing::drained)};
}

List read(const proto::List& in) {
  return {.request = read(in.request()), .name = in.name().empty() ? "" : read_name(in.name())};
}

Listed read(const proto::Listed& in) {
  require(in.stripes_size() == in.entry().parts_size(), "stripes for each part");
  Listed listed{.entry = read(in.entry()), .stripes = {}};
  if (in.has_moved()) listed.moved = read_fraction(in.moved());
  for (const proto::Bits& stripes : in.stripes()) listed.stripes.push_back(read(stripes));
  return listed;
}

Listing read(const proto::Listing& in) {
  Listing listing{.request = read(in.request()), .entries = {}};
  for (const proto::Listed& listed : in.entries()) listing.entries.push_back(read(listed));
  return listing;
}

CommitRequest read(const proto::CommitRequest& in) {
  return {.request = read(in.request()),
          .phase = read_enum(in.phase(), CommitRequest::Phase::withdraw),
          .entry = read(in.entry())};
}

CommitReply read(const proto::CommitReply& in) {
  return {.request = read(in.request()),
          .current = in.has_current() ? std::optional(read(in.current())) : std::nullopt,
          .has_prepared = in.has_prepared(),
          .is_on_disk = in.is_on_disk(),
          .disk_trouble = read_text(in.disk_trouble()),
          .has_upload = in.has_upload(),
          .remembers = in.remembers(),
          .has_leftovers = in.has_leftovers()};
}

Receipt read(const proto::Receipt& in) {
  Receipt receipt{.job = read(in.job()),
                  .sequence = in.sequence(),
                  .acknowledged = in.acknowledged(),
                  .progress = {.arrived = read(in.arrived()),
                               .paces = {},
                               .elapsed = read_amount(in.elapsed()),
                               .wanted = read_enum(in.wanted(), Wanted::all)}};
  for (const std::uint32_t block : in.damaged()) {
    require(block < receipt.progress.arrived.size(), "damaged blocks of the job's layout");
    receipt.progress.damaged.emplace(block);
  }
  const std::vector<bool> lost = read(in.lost());
  const auto holders = static_cast<int>(lost.size());
  require(in.since_size() == holders && in.per_block_size() == holders && in.overdue_size() == holders, "whole paces");
  for (int holder = 0; holder < holders; ++holder) {
    receipt.progress.paces.push_back({.since = read_amount(in.since(holder)),
                                      .per_block = read_amount(in.per_block(holder)),
                                      .overdue = read_amount(in.overdue(holder)),
                                      .lost = lost[static_cast<std::size_t>(holder)]});
  }
  return receipt;
}

SourcePart read(const proto::SourcePart& in) {
  SourcePart source{.part = read(in.part()),
                    .surviving = {.layout = read(in.layout()), .held = read(in.held())},
                    .holders = read_names(in.holders()),
                    .precision = read_enum(in.precision(), Precision::float32),
                    .depth = in.depth(),
                    .packing = fields::read_packing(in)};
  const Layout& layout = source.surviving.layout;
  require(source.surviving.held.size() == layout.blocks() && source.holders.size() == layout.holders &&
              source.surviving.can_lose() >= 0,
          "a source with enough of its blocks");
  require(in.depth() >= 1 && in.depth() <= limits::dimension, "a depth within the limit");
  return source;
}

MultiplySpec read(const proto::MultiplySpec& in) {
  MultiplySpec spec{.blocks = read(in.stored()),
                    .x_bytes = in.x_bytes(),
                    .arithmetic = read_enum(in.arithmetic(), Arithmetic::extended)};
  if (in.has_shape()) spec.blocks = read(in.shape());
  if (in.has_upstream()) spec.upstream = {read_name(in.upstream()), std::min(read_amount(in.patience()), 3600.0)};
  return spec;
}

SummaSpec read(const proto::SummaSpec& in) {
  return {read(in.blocks()), in.inputs_bytes(), read(in.source()), read_names(in.ring()), in.panel_blocks()};
}

TransposeSpec read(const proto::TransposeSpec& in) {
  TransposeSpec spec{read(in.blocks()), {}, in.weights_bytes(), read_enum(in.arithmetic(), Arithmetic::extended)};
  for (const auto& group : in.groups()) {
    require(!group.blocks().empty(), "a block in each group");
    spec.groups.emplace_back(group.blocks().begin(), group.blocks().end());
  }
  require(!spec.groups.empty() && spec.weights_bytes > 0, "blocks and their weights");
  return spec;
}

UploadSpec read_upload(const proto::StoreSpec& in) {
  return {read(in.blocks()), in.manifest_bytes(),
          in.has_continues() ? std::optional(read(in.continues())) : std::nullopt, in.is_last()};
}

JobSpec read_spec(const proto::Open& in) {
  switch (in.spec_case()) {
    case proto::Open::kMultiply: return read(in.multiply());
    case proto::Open::kTranspose: return read(in.transpose());
    case proto::Open::kUpload: return read_upload(in.upload());
    case proto::Open::kRelayout:
      return RelayoutSpec{read(in.relayout().blocks()), in.relayout().manifest_bytes(), read(in.relayout().source())};
    case proto::Open::kSumma: return read(in.summa());
    case proto::Open::SPEC_NOT_SET: break;
  }
  throw Malformed("expected a known kind of job");
}

Open read(const proto::Open& in) {
  Open open{.spec = read_spec(in), .piece_bytes = read_piece_bytes(in.piece_bytes()), .receipt = read(in.receipt())};
  require(input_of(open.spec).bytes > 0 || (!in.has_multiply() && !in.has_summa()), "an input for the job");
  if (in.has_previous_job()) open.previous = {read(in.previous_job()), read_amount(in.previous_seconds())};
  if (const proto::Call& call = in.call(); in.has_call())
    open.call = {call.time(), read_text(call.title()), read_amount(call.elapsed()), read_amount(call.work())};
  return open;
}

JobStatus read(const proto::JobStatus& in) {
  return {.job = read(in.job()),
          .sequence = in.sequence(),
          .is_done = in.is_done(),
          .progress = read_fraction(in.progress()),
          .has_worked = in.has_worked(),
          .damaged = {in.damaged().begin(), in.damaged().end()}};
}

std::vector<Piece> read_pieces(const google::protobuf::RepeatedField<std::uint32_t>& in) {
  require(in.size() % 2 == 0, "an index for each piece");
  std::vector<Piece> pieces;
  for (int i = 0; i < in.size(); i += 2) pieces.push_back({.object = in[i], .index = in[i + 1]});
  return pieces;
}

Results read(const proto::Results& in) {
  return {read(in.job()),     in.sequence(), read_pieces(in.pieces()),
          in.wants_receipt(), in.is_final(), {read_amount(in.computing()), read_amount(in.awaiting_operands())}};
}

// An answer repeats the pieces of its Pull, so both must keep to this rule.
void require_fitting(std::span<const Piece> pieces, Content content) {
  const bool is_single = content == Content::x || is_pulled_by_sinks(content);
  for (const Piece& piece : pieces) require(!is_single || piece.object == 0, "pieces of a single object");
}

Pull read(const proto::Pull& in) {
  Pull pull{.job = read(in.job()),
            .content = read_enum(in.content(), Content::summa_evidence),
            .owner = read(in.owner()),
            .piece_bytes = read_piece_bytes(in.piece_bytes()),
            .sequence = in.sequence(),
            .pieces = read_pieces(in.pieces())};
  require_fitting(pull.pieces, pull.content);
  return pull;
}

std::vector<RowRange> read_ranges(const google::protobuf::RepeatedField<std::uint64_t>& in) {
  require(in.size() % 2 == 0 && std::cmp_less_equal(in.size() / 2, Read::ranges_max), "few ranges, each with a length");
  std::vector<RowRange> ranges;
  for (int i = 0; i < in.size(); i += 2) {
    require(in[i] <= limits::dimension && in[i + 1] >= 1 && in[i + 1] <= limits::dimension &&
                (ranges.empty() || in[i] >= ranges.back().end()),
            "ascending ranges within the limit");
    ranges.push_back({in[i], in[i + 1]});
  }
  return ranges;
}

Read read(const proto::Read& in) {
  require(in.rows().empty() == in.columns().empty(), "both rows and columns, or neither");
  return {read(in.request()),  read(in.part()),        in.sequence(),
          BlockId(in.block()), read_ranges(in.rows()), read_ranges(in.columns())};
}

Pieces read(const proto::Pieces& in) {
  Pieces answer{.job = read(in.job()),
                .content = read_enum(in.content(), Content::stored_entries),
                .sequence = in.sequence(),
                .pieces = read_pieces(in.pieces()),
                .state = read_enum(in.state(), Pieces::State::damaged)};
  require_fitting(answer.pieces, answer.content);
  return answer;
}

CallEnd read(const proto::CallEnd& in) { return {read(in.call()), telemetry::validated(in.summary()), in.is_copy()}; }

Refusal read(const proto::Refusal& in) {
  return {.job = read(in.job()),
          .reason = read_enum(in.reason(), Refusal::Reason::forbidden),
          .text = read_text(in.text())};
}

Body read_body(const proto::Header& in, const Sender& sender) {
  switch (in.body_case()) {
    case proto::Header::kHeartbeat: return read(in.heartbeat(), sender);
    case proto::Header::kView: return read(in.view());
    case proto::Header::kGossip: return read(in.gossip());
    case proto::Header::kFarewell: return Farewell{};
    case proto::Header::kCatalogDigests: return read(in.catalog_digests());
    case proto::Header::kCatalogUpdate: return read(in.catalog_update());
    case proto::Header::kProbe: return Probe{read(in.probe())};
    case proto::Header::kStatus: return read(in.status());
    case proto::Header::kInspect: return read(in.inspect());
    case proto::Header::kInspection: return read(in.inspection());
    case proto::Header::kEcho: return Echo{read(in.echo())};
    case proto::Header::kPropose: return read(in.propose());
    case proto::Header::kBid: return read(in.bid());
    case proto::Header::kList: return read(in.list());
    case proto::Header::kListing: return read(in.listing());
    case proto::Header::kCommitRequest: return read(in.commit_request());
    case proto::Header::kCommitReply: return read(in.commit_reply());
    case proto::Header::kOpen: return read(in.open());
    case proto::Header::kReceipt: return read(in.receipt());
    case proto::Header::kJobStatus: return read(in.job_status());
    case proto::Header::kResults: return read(in.results());
    case proto::Header::kPull: return read(in.pull());
    case proto::Header::kRead: return read(in.read());
    case proto::Header::kPieces: return read(in.pieces());
    case proto::Header::kClose: return Close{read(in.close().job())};
    case proto::Header::kCallEnd: return read(in.call_end());
    case proto::Header::kDrain: return read(in.drain());
    case proto::Header::kRefusal: return read(in.refusal());
    case proto::Header::BODY_NOT_SET: break;
  }
  throw Malformed("expected a known kind of message");
}

std::string describe_cluster(const std::string& name) {
  return name.empty() ? "a cluster without a name" : "cluster " + quote(name);
}

void refuse_strangers(const proto::Header& in, const std::string& cluster) {
  if (in.version() == wire_version && in.cluster() == cluster) return;
  const std::string peer = in.sender_name().empty() ? "a client" : "node " + quote(in.sender_name());
  if (in.version() != wire_version) {
    throw Incompatible(
        fmt::format("{} speaks protocol version {} and this program version {}; install the same prorata on both", peer,
                    in.version(), wire_version));
  }
  throw Incompatible(
      fmt::format("{} belongs to {} and this program to {}; check 'name' and the addresses in both cluster files", peer,
                  describe_cluster(in.cluster()), describe_cluster(cluster)));
}

}  // namespace

void require(bool holds, const char* what) {
  if (!holds) throw Malformed(fmt::format("expected {}", what));
}

Message decode(std::span<const std::byte> header, Bytes payload, const std::string& cluster, Integrity integrity) {
  proto::Header in;
  const bool parsed =
      header.size() <= limits::frame_bytes && in.ParseFromArray(header.data(), static_cast<int>(header.size()));
  require(in.version() != 0, "a prorata header");
  // A later version may have changed all but the first fields, so it need not parse to the end.
  if (parsed || in.version() != wire_version) refuse_strangers(in, cluster);
  require(parsed, "a whole header");
  require(in.payload_hash() == (payload.empty() || integrity == Integrity::by_connection ? 0 : hash_of(payload.span())),
          "a payload that matches its hash");
  Sender sender{.name = in.sender_name().empty() ? "" : read_name(in.sender_name()),
                .id = in.sender_id(),
                .client = read_text(in.client())};
  Body body = read_body(in, sender);
  return {.sender = std::move(sender),
          .clock = read_counter(in.clock()),
          .body = std::move(body),
          .payload = std::move(payload),
          .is_for_sink = in.is_for_sink()};
}

}  // namespace prorata
