// Pins the bytes of every kind of message, so that no change of the protocol goes out under an old version number.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <map>
#include <set>

#include "wire/codec.hpp"
#include "wire/telemetry.pb.h"

namespace prorata {
namespace {

// Every field has a value of its own, other than its default.
std::map<std::string, Body> samples() {
  const Stamp job{9, 8};
  const ViewId view{4, 5};
  const Layout layout{.rows = 3,
                      .block_rows = 2,
                      .code = {.k = 1, .r = 1, .is_integer = true},
                      .holders = 2,
                      .holder_of = {0, 1, 1, 0}};
  const ShardShape upload{
      .layout = layout, .holder = 1, .precision = Precision::float32, .depth = 5, .packing = {Storage::int8, 9}};
  const SourcePart source{.part = {6, 7},
                          .surviving = {layout, {true, false, true, true}},
                          .holders = {"ada", "bob"},
                          .precision = Precision::float32,
                          .depth = 6,
                          .packing = {Storage::float16, 16}};
  const Gossip gossip{
      .view = view,
      .job = job,
      .pass = 2,
      .push = {.round = 3, .total = {1.5, 2.5, 3.5}, .window = 4, .hops = 5, .range = {0.25, 0.5}, .settled = true}};
  const Part part{.id = {6, 7},
                  .manifest_bytes = 70,
                  .manifest_hash = 71,
                  .code = {2, 1, true},
                  .holders = {"ada", "bob", "cyd"},
                  .shares = {0.5, 0.375, 0.125},
                  .bytes = 72,
                  .manifest_holders = {"ada", "cyd"}};
  const Entry entry{.name = "A",
                    .version = {1, 2},
                    .precision = Precision::float32,
                    .rows = 3,
                    .columns = 6,
                    .parts = {part, part},
                    .has_transpose = true,
                    .revision = {2, 3},
                    .tolerate = 2,
                    .was_rebuilt = true,
                    .storage = Storage::uint8,
                    .orientation = {true, true},
                    .first_row = 4,
                    .voters = {"bob"},
                    .electors = {"cyd"},
                    .link_discounts = {{"bob", 0.25}},
                    .author = "eve"};
  Entry sparse_entry = entry;
  sparse_entry.sparse_entries = 12;
  ShardShape sparse_upload = upload;
  sparse_upload.layout.block_rows = 1;
  sparse_upload.layout.sparse_bytes = 24;
  sparse_upload.layout.row_ends = {1, 3};
  const Entry tombstone{.name = "B", .version = {2, 2}, .removed = true, .parts = {}};
  const BlockTimes times{2, 0.125, 0.25, 0.5, 1, 0.75, 96, {0.125, 1}, 192};
  const Status status{.request = job,
                      .view = view,
                      .members = {"ada", "bob"},
                      .pass = 2,
                      .rounds = 18,
                      .settled = true,
                      .capacity = 1e9,
                      .share = 0.5,
                      .backlog = 0.25,
                      .memory_budget = 100,
                      .memory_used = 101,
                      .room = 102,
                      .threads = 3,
                      .jobs = 4,
                      .rejected_messages = 5,
                      .kernel = "Haswell",
                      .file_digest = 6,
                      .keys_digest = 7,
                      .start_digests = {11, 12},
                      .block_times = times,
                      .lacking = {"A"},
                      .disk_trouble = "full",
                      .excess_bytes = 103,
                      .simd = "AVX2",
                      .storing = Storing::drained,
                      .has_uploads = true,
                      .has_prepared = true,
                      .has_state_directory = true,
                      .device = "opencl:1",
                      .device_name = "GPU"};
  auto summary = std::make_shared<telemetry::CallSummary>();
  summary->set_seconds(1.5);
  summary->add_rebuilt()->set_holder("bob");
  summary->add_lost("bob");
  summary->set_has_succeeded(true);
  summary->mutable_stages()->set_computing(0.5);
  auto observations = std::make_shared<telemetry::Observations>();
  observations->set_recent_work(1e6);
  observations->add_links()->set_to("bob");
  observations->add_traces()->add_points()->set_round(1);
  observations->add_jobs()->add_batches()->set_end(0.75);
  observations->add_events()->set_text("lost bob");
  observations->add_series()->set_count(2);
  observations->add_totals()->set_uptime(3);
  const Receipt receipt{.job = job,
                        .sequence = 2,
                        .acknowledged = 1,
                        .progress = {.arrived = {true, false, false, true},
                                     .paces = {{1, 2, 3, false}, {4, 5, 6, true}},
                                     .elapsed = 0.5,
                                     .wanted = Wanted::all,
                                     .damaged = {2}}};
  const std::vector<Piece> pieces{{5, 0}, {6, 1}};
  const Beat beat{.sender = {"ada", "ada:1", 7},
                  .view = view,
                  .asks = Instant(1s),
                  .answers = Instant(2s),
                  .peers = 3,
                  .roster_digest = 4,
                  .is_roll_call = true};
  CatalogDigests digests;
  digests.buckets[1] = 13;
  return {
      {"Heartbeat", Heartbeat{.beat = beat, .catalog_digest = 5, .standing = gossip}},
      {"View", View{.id = view, .members = {{"ada", "ada:1", 7}, {"bob", "bob:2", 8}}, .links = {{1}, {0}}}},
      {"Gossip", gossip},
      {"Farewell", Farewell{}},
      {"CatalogDigests", digests},
      {"CatalogUpdate", CatalogUpdate{.entries = {entry, tombstone}, .is_catch_up = true}},
      {"Probe", Probe{job}},
      {"Status", status},
      {"Inspect", Inspect{.request = job, .reopen = 2, .wants_history = true}},
      {"Inspection", Inspection{.request = job, .status = status, .observations = observations}},
      {"Echo", Echo{job}},
      {"Propose", Propose{.request = job,
                          .demand = 1e9,
                          .kind = WorkKind::vector32,
                          .ignores_backlog = true,
                          .traffic = Traffic{1e8, 1e6, 0.5},
                          .is_lasting = true}},
      {"Bid", Bid{.request = job,
                  .view = view,
                  .members = 2,
                  .room = 100,
                  .standing_weight = 1.5,
                  .backlog = 0.25,
                  .pass = 3,
                  .claim = Claim{1e6, 1e3},
                  .rate = 1e9,
                  .finish = 0.75,
                  .storing = Storing::no}},
      {"List", List{.request = job, .name = "A"}},
      {"Listing", Listing{.request = job, .entries = {{entry, {{true, false}, {}}, 0.5}}}},
      {"CommitRequest", CommitRequest{.request = job, .phase = CommitRequest::Phase::commit, .entry = entry}},
      {"CommitReply", CommitReply{job, Listed{entry, {{true, false}, {}}, 0.5}, true, true, "full", true, true, true}},
      {"Open-multiply", Open{MultiplySpec{upload, 20, Arithmetic::extended, Upstream{"bob", 0.5}}, 64, receipt}},
      {"Open-multiply-stored",
       Open{MultiplySpec{part.id, 20}, 64, receipt, Turnaround{{3, 8}, 0.5}, CallTag{2, "@A by 3 x 1", 0.25, 36}}},
      {"Open-transpose", Open{TransposeSpec{part.id, {{1}, {2}}, 16, Arithmetic::extended}, 64, receipt}},
      {"Open-upload", Open{UploadSpec{upload, 70, part.id}, 64, receipt}},
      {"Read", Read{job, part.id, 4, 2, {{1, 1}}, {{0, 2}, {3, 1}}}},
      {"Open-sparse", Open{UploadSpec{sparse_upload, 70}, 64, receipt}},
      {"CatalogUpdate-sparse", CatalogUpdate{{sparse_entry}}},
      {"Open-relayout", Open{RelayoutSpec{upload, 70, source}, 64, receipt}},
      {"Open-summa", Open{SummaSpec{part.id, 352, source, {"ada", "bob"}, 2}, 64, receipt}},
      {"Receipt", receipt},
      {"JobStatus",
       JobStatus{.job = job, .sequence = 4, .is_done = true, .progress = 0.5, .has_worked = true, .damaged = {2}}},
      {"Results",
       Results{
           .job = job, .sequence = 4, .pieces = pieces, .wants_receipt = true, .is_final = true, .times = {0.5, 0.25}}},
      {"Pull", Pull{job, Content::summa_panels, part.id, 64, 4, pieces}},
      {"Pieces", Pieces{job, Content::stored_blocks, 4, pieces, Pieces::State::damaged}},
      {"Close", Close{job}},
      {"CallEnd", CallEnd{job, summary, true}},
      {"Drain", Drain{job, "bob", Drain::Phase::finish}},
      {"Refusal", Refusal{.job = job, .reason = Refusal::Reason::no_disk, .text = "full"}}};
}

std::string hex_of(const std::string& frame) {
  return fmt::format("{:02x}", fmt::join(std::vector<unsigned char>(frame.begin(), frame.end()), ""));
}

template <typename... Enums>
std::vector<int> numbers_of(Enums... enumerators) {
  return {static_cast<int>(enumerators)...};
}

}  // namespace

TEST_CASE("every kind of message is written as its golden frame, and loses nothing by being read") {
  std::map<std::string, std::string> golden;
  std::ifstream file(fmt::format("{}/wire-{}.txt", PRORATA_FIXTURES, wire_version));
  for (std::string name; file >> name;) file >> golden[name];
  const Sender ada{.name = "ada", .id = 7, .client = "eve"};
  const Bytes payload = Bytes::own("numbers");
  std::set<std::size_t> kinds;
  for (const auto& [name, body] : samples()) {
    const std::string frame =
        encode({.sender = ada, .clock = 3, .body = body, .payload = payload, .is_for_sink = true}, "lab");
    CHECK_MESSAGE(hex_of(frame) == golden[name], "the frame is now: ", name, " ", hex_of(frame));
    CHECK_MESSAGE(encode(decode(std::as_bytes(std::span(frame)), payload, "lab"), "lab") == frame, name);
    kinds.insert(body.index());
  }
  CHECK(kinds.size() == std::variant_size_v<BodyVariant>);
}

TEST_CASE("enumerators keep the numbers that they have on the wire") {
  using Reason = Refusal::Reason;
  CHECK(numbers_of(Precision::float64, Precision::float32) == std::vector{0, 1});
  CHECK(numbers_of(Storage::float64, Storage::float32, Storage::float16, Storage::int8, Storage::uint8) ==
        std::vector{0, 1, 2, 3, 4});
  CHECK(numbers_of(WorkKind::thin64, WorkKind::thin32, WorkKind::sparse) == std::vector{4, 5, 6});
  CHECK(numbers_of(Arithmetic::native, Arithmetic::extended) == std::vector{0, 1});
  CHECK(numbers_of(Wanted::soonest, Wanted::originals, Wanted::all) == std::vector{0, 1, 2});
  CHECK(numbers_of(Level::info, Level::notice, Level::warning) == std::vector{0, 1, 2});
  CHECK(numbers_of(Content::new_blocks, Content::stored_blocks, Content::x, Content::manifest, Content::summa_inputs,
                   Content::summa_panels, Content::summa_evidence,
                   Content::stored_entries) == std::vector{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(numbers_of(Pieces::State::delivered, Pieces::State::lacking, Pieces::State::damaged) == std::vector{0, 1, 2});
  CHECK(numbers_of(CommitRequest::Phase::prepare, CommitRequest::Phase::commit, CommitRequest::Phase::fence,
                   CommitRequest::Phase::withdraw) == std::vector{0, 1, 2, 3});
  CHECK(numbers_of(WorkKind::matrix64, WorkKind::matrix32, WorkKind::vector64, WorkKind::vector32) ==
        std::vector{0, 1, 2, 3});
  CHECK(numbers_of(Reason::incompatible, Reason::unknown_job, Reason::busy, Reason::unable, Reason::no_memory,
                   Reason::no_disk, Reason::forbidden) == std::vector{0, 1, 2, 3, 4, 5, 6});
  CHECK(numbers_of(Storing::yes, Storing::no, Storing::draining, Storing::drained) == std::vector{0, 1, 2, 3});
  CHECK(numbers_of(Drain::Phase::begin, Drain::Phase::finish, Drain::Phase::cancel) == std::vector{0, 1, 2});
}

}  // namespace prorata
