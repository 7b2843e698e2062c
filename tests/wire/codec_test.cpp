#include "wire/codec.hpp"

#include <limits>

#include "base/random.hpp"
#include "tests/support/checks.hpp"
#include "wire/transfer.hpp"

namespace prorata {
namespace {

Message from_ada(Body body, Bytes payload = {}) {
  return {.sender = {.name = "ada", .id = 7}, .clock = 3, .body = std::move(body), .payload = std::move(payload)};
}

Message decode_text(const std::string& header, const Bytes& payload = {}, const std::string& cluster = "lab") {
  return decode(std::as_bytes(std::span(header)), payload, cluster);
}

Message round_trip(const Message& message) { return decode_text(encode(message, "lab"), message.payload); }

Open sample_open() {
  const Layout layout{.rows = 3, .block_rows = 2, .code = {.k = 1, .r = 1}, .holders = 2, .holder_of = {0, 1, 1, 0}};
  return {
      .spec =
          MultiplySpec{.blocks = ShardShape{.layout = layout, .holder = 1, .precision = Precision::float32, .depth = 5},
                       .x_bytes = 20},
      .piece_bytes = 64,
      .receipt = {
          .job = {9, 8},
          .sequence = 2,
          .acknowledged = 1,
          .progress = {
              .arrived = {true, false, false, true}, .paces = {{1, 2, 3, false}, {4, 5, 6, true}}, .elapsed = 0.5}}};
}

}  // namespace

TEST_CASE("a frame of protocol version 1 is refused, with both versions named") {
  using namespace std::string_literals;
  const std::string frame =
      "\x08\x01\x12\x03lab\x1a\x03"
      "ada\x21\x07\0\0\0\0\0\0\0\x28\x03\xe2\x01\x19\x0a\x0b\x08\x09\x11\x08\0\0\0\0\0\0\0\x10\x04\x1a\x02\x05\x06\x22\x02\0\x01\x28\x01"s;
  test::check_mentions(test::message_of<Incompatible>([&] { decode_text(frame); }),
                       {"'ada' speaks protocol version 1", "this program version 3"});
}

TEST_CASE("an Open keeps its layout and its receipt") {
  const Open sent = sample_open();
  const Open got = std::get<Open>(round_trip(from_ada(sent)).body);
  CHECK(std::get<ShardShape>(blocks_of(got.spec)).layout == std::get<ShardShape>(blocks_of(sent.spec)).layout);
  CHECK(got.receipt.progress.arrived == sent.receipt.progress.arrived);
  CHECK(got.receipt.progress.paces[1].lost);
  CHECK(got.receipt.progress.paces[1].overdue == 6);
}

TEST_CASE("strangers are refused with both sides named") {
  std::string header = encode(from_ada(Close{}), "lab");
  test::check_mentions(test::message_of<Incompatible>([&] { decode_text(header, {}, "office"); }),
                       {"'ada'", "'lab'", "'office'"});
  header[1] = 4;
  header += "\xff";  // what follows the first fields may mean anything in another version
  test::check_mentions(test::message_of<Incompatible>([&] { decode_text(header); }),
                       {"'ada'", "version 4", "version 3"});
}

TEST_CASE("a damaged payload is caught by its hash") {
  const std::string header = encode(from_ada(Pieces{}, Bytes::own("numbers")), "lab");
  CHECK(decode_text(header, Bytes::own("numbers")).payload.size() == 7);
  CHECK_THROWS_AS(decode_text(header, Bytes::own("nunbers")), Malformed);
  CHECK_THROWS_AS(decode_text(header), Malformed);
}

TEST_CASE("values that no sound peer sends are refused") {
  const auto gossip = [](Mass total) { return Gossip{.view = {}, .job = {}, .push = {.total = total, .range = {}}}; };
  Open clashing = sample_open();
  std::get<ShardShape>(std::get<MultiplySpec>(clashing.spec).blocks).layout.holder_of[1] = 0;
  const std::vector<Body> bodies{gossip({.work = -1}),
                                 gossip({.rate = std::numeric_limits<double>::quiet_NaN()}),
                                 Close{{.time = UINT64_MAX, .sink = 1}},
                                 View{.id = {}, .members = {{"a", "a:1", 1}, {"b", "b:1", 2}}, .links = {{1}, {}}},
                                 View{.id = {}, .members = {{"a", "a:1", 1}}, .links = {{5}}},
                                 List{.request = {}, .name = "a\nb"},
                                 clashing};
  for (const Body& body : bodies) CHECK_THROWS_AS(round_trip(from_ada(body)), Malformed);
}

TEST_CASE("a Pull is refused if its answer would be, so that nobody can make an agent send a bad message") {
  for (const Content content : {Content::x, Content::manifest, Content::summa_evidence}) {
    Pull pull{.job = {}, .content = content, .owner = {}, .piece_bytes = 64, .sequence = 1, .pieces = {{0, 5}}};
    CHECK(std::get<Pull>(round_trip(from_ada(pull)).body).pieces == pull.pieces);
    pull.pieces.push_back({1, 0});
    CHECK_THROWS_AS(round_trip(from_ada(answer_to(pull, pull.pieces))), Malformed);
    CHECK_THROWS_AS(round_trip(from_ada(pull)), Malformed);
  }
}

TEST_CASE("a header with any bytes changed is either refused or valid") {
  const std::string sound = encode(from_ada(sample_open()), "lab");
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string header = sound;
    std::as_writable_bytes(std::span(header))[random.below(header.size())] ^=
        static_cast<std::byte>(random.between(1, 255));
    try {
      const Message message = decode_text(header);
      const auto* open = std::get_if<Open>(&message.body);
      const JobBlocks blocks = open != nullptr ? blocks_of(open->spec) : JobBlocks();
      const auto* upload = std::get_if<ShardShape>(&blocks);
      REQUIRE((upload == nullptr || upload->layout.is_valid()));
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 1000);
}

TEST_CASE("pieces are packed into messages of at most one piece's size") {
  const std::vector<PieceGroup> groups =
      Chunking{.piece_bytes = 64, .object_bytes = 24}.pack(std::vector<Piece>{{1, 0}, {2, 0}, {3, 0}});
  REQUIRE(groups.size() == 2);
  CHECK(groups[0].bytes == 48);
  CHECK(groups[1].pieces == std::vector<Piece>{{3, 0}});
}

TEST_CASE("a download keeps to its window, and asks again for what a later answer shows to be lost") {
  const Chunking chunking{.piece_bytes = 8, .object_bytes = 80};
  Reassembly reassembly(chunking);
  PullWindow window;
  const Bytes source = Bytes::own(std::string(72, 'a') + "the end!");
  Bytes target = Bytes::allocate(80);
  int completions = 0;
  const auto answer = [&](std::uint64_t sequence, const std::vector<Piece>& pieces) {
    for (const Piece& piece : pieces) {
      reassembly.accept(
          std::span(&piece, 1), source.slice(chunking.range(piece).offset, 8), [&](ObjectId) { return target; },
          [&](ObjectId) { ++completions; });
      window.settle({.job = {}, .sequence = sequence, .pieces = {piece}});
    }
  };
  std::vector<Piece> first = window.add(single_object, reassembly, 1);
  REQUIRE(first.size() == PullWindow::pieces_in_flight);
  CHECK(window.add(single_object, reassembly, 2).empty());
  first.erase(first.begin() + 3);
  answer(1, first);
  answer(3, window.add(single_object, reassembly, 3));
  CHECK(completions == 0);
  CHECK(window.add(single_object, reassembly, 4) == std::vector<Piece>{{0, 3}});
  answer(4, {{0, 3}});
  CHECK(completions == 1);
  CHECK(std::ranges::equal(target.span(), source.span()));
}

}  // namespace prorata
