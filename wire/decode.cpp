#include <fmt/core.h>

#include <set>
#include <utility>

#include "base/address.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "wire/codec.hpp"
#include "wire/observation_fields.hpp"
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
                   .roster_digest = in.roster_digest()},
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

CatalogUpdate read(const proto::CatalogUpdate& in) {
  require(std::cmp_less_equal(in.entries_size(), CatalogUpdate::entries_max), "few entries at a time");
  CatalogUpdate update;
  for (const proto::Entry& entry : in.entries()) update.entries.push_back(read(entry));
  return update;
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
          .excess_bytes = in.excess_bytes()};
}

Inspect read(const proto::Inspect& in) {
  return {.request = read(in.request()), .reopen = in.has_reopen() ? std::optional(in.reopen()) : std::nullopt};
}

Inspection read(const proto::Inspection& in) {
  return {.request = read(in.status().request()),
          .status = read(in.status()),
          .observations = fields::read_observations(in)};
}

Propose read(const proto::Propose& in) {
  require(in.demand() >= 1 && in.demand() < 1e40, "a possible demand");
  require(
      !in.has_link() || (in.link() >= 1 && in.link() < 1e15 && in.upfront_bytes() < 1e20 && in.bytes_per_work() <= 8),
      "possible traffic");
  const Traffic traffic{.link = in.link(),
                        .upfront_bytes = read_amount(in.upfront_bytes()),
                        .bytes_per_work = read_amount(in.bytes_per_work())};
  return {.request = read(in.request()),
          .demand = in.demand(),
          .kind = in.has_kind() ? std::optional(read_enum(in.kind(), WorkKind::vector32)) : std::nullopt,
          .ignores_backlog = in.ignores_backlog(),
          .traffic = in.has_link() ? std::optional(traffic) : std::nullopt};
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
          .finish = in.has_finish() ? std::optional(read_amount(in.finish())) : std::nullopt};
}

List read(const proto::List& in) {
  const Verb verb = read_enum(in.verb(), Verb::withhold);
  require(verb == Verb::look ? !in.has_entry() : in.has_entry() && in.entry().name() == in.name(),
          "an entry that suits the question");
  return {.request = read(in.request()),
          .name = in.name().empty() ? "" : read_name(in.name()),
          .verb = verb,
          .entry = in.has_entry() ? std::optional(read(in.entry())) : std::nullopt};
}

Listing read(const proto::Listing& in) {
  Listing listing{.request = read(in.request()),
                  .entries = {},
                  .has_prepared = in.has_prepared(),
                  .is_on_disk = in.is_on_disk(),
                  .disk_trouble = read_text(in.disk_trouble())};
  for (const proto::Listed& listed : in.entries()) {
    require(listed.stripes_size() == listed.entry().parts_size(), "stripes for each part");
    Listed& added = listing.entries.emplace_back(Listed{.entry = read(listed.entry()), .stripes = {}});
    if (listed.has_moved()) added.moved = read_fraction(listed.moved());
    for (const proto::Bits& stripes : listed.stripes()) added.stripes.push_back(read(stripes));
  }
  return listing;
}

Receipt read(const proto::Receipt& in) {
  Receipt receipt{.job = read(in.job()),
                  .sequence = in.sequence(),
                  .acknowledged = in.acknowledged(),
                  .progress = {.arrived = read(in.arrived()),
                               .paces = {},
                               .elapsed = read_amount(in.elapsed()),
                               .wanted = read_enum(in.wanted(), Wanted::all)}};
  for (const BlockId block : in.damaged()) {
    require(block < receipt.progress.arrived.size(), "damaged blocks of the job's layout");
    receipt.progress.damaged.insert(block);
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
                    .depth = in.depth()};
  const Layout& layout = source.surviving.layout;
  require(source.surviving.held.size() == layout.blocks() && source.holders.size() == layout.holders &&
              source.surviving.can_lose() >= 0,
          "a source with enough of its blocks");
  require(in.depth() >= 1 && in.depth() <= limits::dimension, "a depth within the limit");
  return source;
}

Open read(const proto::Open& in) {
  Open open{.action = read_enum(in.action(), Action::summa),
            .blocks = read(in.part()),
            .attachment_bytes = in.attachment_bytes(),
            .piece_bytes = read_piece_bytes(in.piece_bytes()),
            .receipt = read(in.receipt()),
            .arithmetic = read_enum(in.arithmetic(), Arithmetic::extended)};
  if (in.has_upload()) open.blocks = read(in.upload());
  if (in.has_source()) open.source = read(in.source());
  if (open.action == Action::summa)
    open.ring = RingPlan{.holders = read_names(in.ring()), .panel_blocks = in.panel_blocks()};
  if (in.has_upstream())
    open.upstream =
        Upstream{.name = read_name(in.upstream()), .patience = std::min(read_amount(in.patience()), 3600.0)};
  require(open.action == Action::store || open.source.has_value() == (open.action == Action::summa),
          "a source that suits the action");
  require(open.action == Action::multiply || in.has_upload() == (open.action == Action::store),
          "blocks that suit the action");
  require((open.action == Action::fetch) == (open.attachment_bytes == 0), "an attachment that suits the action");
  return open;
}

std::vector<Piece> read_pieces(const proto::Transfer& in) {
  require(in.blocks_size() == in.indices_size(), "an index for each piece");
  std::vector<Piece> pieces;
  pieces.reserve(static_cast<std::size_t>(in.blocks_size()));
  for (int i = 0; i < in.blocks_size(); ++i) pieces.push_back({.block = in.blocks(i), .index = in.indices(i)});
  return pieces;
}

Pull read_pull(const proto::Transfer& in) {
  return {.job = read(in.job()),
          .sequence = in.sequence(),
          .pieces = read_pieces(in),
          .is_done = in.is_done(),
          .progress = read_fraction(in.progress()),
          .has_worked = in.has_worked(),
          .damaged = {in.damaged().begin(), in.damaged().end()}};
}

Pieces read_delivery(const proto::Transfer& in) {
  return {
      .job = read(in.job()), .sequence = in.sequence(), .pieces = read_pieces(in), .wants_receipt = in.wants_receipt()};
}

Ask read_ask(const proto::Transfer& in) {
  require(std::cmp_less_equal(in.blocks_size(), Ask::pieces_max), "few pieces at a time");
  return {.job = read(in.job()),
          .stock = read_enum(in.stock(), Stock::x),
          .part = read(in.part()),
          .piece_bytes = read_piece_bytes(in.piece_bytes()),
          .sequence = in.sequence(),
          .pieces = read_pieces(in)};
}

Give read_give(const proto::Transfer& in) {
  return {.job = read(in.job()),
          .stock = read_enum(in.stock(), Stock::x),
          .sequence = in.sequence(),
          .pieces = read_pieces(in),
          .lacks = in.lacks(),
          .is_damage = in.is_damage()};
}

Close read(const proto::Close& in) {
  return {.job = read(in.job()), .ending = in.has_ending() ? std::optional(read(in.ending())) : std::nullopt};
}

Refusal read(const proto::Refusal& in) {
  return {
      .job = read(in.job()), .reason = read_enum(in.reason(), Refusal::Reason::no_disk), .text = read_text(in.text())};
}

Body read_body(const proto::Header& in, const Sender& sender) {
  switch (in.body_case()) {
    case proto::Header::kHeartbeat: return read(in.heartbeat(), sender);
    case proto::Header::kView: return read(in.view());
    case proto::Header::kGossip: return read(in.gossip());
    case proto::Header::kFarewell: return Farewell{};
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
    case proto::Header::kOpen: return read(in.open());
    case proto::Header::kReceipt: return read(in.receipt());
    case proto::Header::kPull: return read_pull(in.pull());
    case proto::Header::kPieces: return read_delivery(in.pieces());
    case proto::Header::kAsk: return read_ask(in.ask());
    case proto::Header::kGive: return read_give(in.give());
    case proto::Header::kClose: return read(in.close());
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

Message decode(std::span<const std::byte> header, Bytes payload, const std::string& cluster) {
  proto::Header in;
  const bool parsed =
      header.size() <= limits::frame_bytes && in.ParseFromArray(header.data(), static_cast<int>(header.size()));
  require(in.version() != 0, "a prorata header");
  // A later version may have changed all but the first fields, so it need not parse to the end.
  if (parsed || in.version() != wire_version) refuse_strangers(in, cluster);
  require(parsed, "a whole header");
  require(in.payload_hash() == (payload.empty() ? 0 : hash_of(payload.span())), "a payload that matches its hash");
  Sender sender{.name = in.sender_name().empty() ? "" : read_name(in.sender_name()), .id = in.sender_id()};
  Body body = read_body(in, sender);
  return {.sender = std::move(sender),
          .clock = read_counter(in.clock()),
          .body = std::move(body),
          .payload = std::move(payload),
          .is_for_sink = in.is_for_sink()};
}

}  // namespace prorata
