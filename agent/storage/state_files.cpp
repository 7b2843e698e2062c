#include "agent/storage/state_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/text.hpp"
#include "wire/codec.hpp"
#include "wire/transfer.hpp"

namespace prorata {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> magic{'p', 'r', 'o', 'r', 'a', 't', 'a', '\0'};

struct Preamble {
  std::array<char, 8> signature = magic;
  std::uint32_t format = state_format;
  std::uint32_t body_bytes = 0;
};

constexpr std::size_t sealed_size(std::size_t body_bytes) {
  return sizeof(Preamble) + body_bytes + sizeof(std::uint64_t);
}

template <typename T>
std::string_view text_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string stem_of(Stamp stamp) { return fmt::format("{}-{:016x}", stamp.time, stamp.sink); }

// The rest of `text` after a leading stem_of(), or nullopt if it has none.
std::optional<std::string_view> after_stem(std::string_view text) {
  constexpr std::size_t hex_digits = 16;
  const std::size_t dash = text.find_first_not_of("0123456789");
  if (dash == 0 || dash == std::string_view::npos || text[dash] != '-') return std::nullopt;
  text.remove_prefix(dash + 1);
  if (text.find_first_not_of("0123456789abcdef") != hex_digits) return std::nullopt;
  return text.substr(hex_digits);
}

// Whether `name` is one or two stems followed by `ending`.
bool is_ours(std::string_view name, std::string_view ending) {
  std::optional<std::string_view> rest = after_stem(name);
  if (rest && rest->starts_with('-')) rest = after_stem(rest->substr(1));
  return rest == ending;
}

// Reads the block that lies `offset` bytes behind the head, and returns whether it is complete and matches `hash`.
bool read_block(const SavedFile& file, std::size_t head_bytes, std::size_t offset, std::uint64_t hash,
                std::span<std::byte> into) {
  offset += sealed_size(head_bytes);
  return offset + into.size() <= file.size && file.read(offset, into) && hash_of(into) == hash;
}

Preamble preamble_of(const SavedFile& file) {
  Preamble preamble;
  require(file.read(0, std::as_writable_bytes(std::span(&preamble, 1))) && preamble.signature == magic,
          "the start of a state file");
  return preamble;
}

// `read` throws Malformed at any damage.
template <typename Read>
FileCheck check_by(const Read& read) {
  return [read](const SavedFile& file) -> std::optional<std::string> {
    try {
      read(file);
    } catch (const Malformed& error) {
      return fmt::format("{} is damaged: {}", file.name, error.what());
    }
    return std::nullopt;
  };
}

void restore_entry(const SavedFile& file, Restored& restored) {
  const bool is_prepared = file.name.ends_with(".prepared");
  try {
    Entry entry = decode_entry(unseal(file));
    require(file.name == (is_prepared ? prepared_file(entry) : entry_file(entry)), "the entry that its name says");
    (is_prepared ? restored.prepared : restored.entries).push_back(std::move(entry));
    restored.files.insert(file.name);
  } catch (const Malformed& error) {
    restored.unreadable.insert(file.name);
    restored.complaints.push_back(fmt::format("{} is damaged: {}", file.name, error.what()));
  }
}

void restore_shard(const SavedFile& file, Restored& restored) {
  try {
    const std::string body = unseal(file);
    const ShardHead head = decode_shard_head(body);
    require(file.name == shard_file(head.part), "the blocks that its name says");
    auto shard = std::make_shared<Shard>(head.shape, Shard::Life::lasting);
    shard->manifest = head.manifest;
    std::size_t damaged = 0;
    for (std::size_t position = 0, offset = 0; position < head.hashes.size(); ++position) {
      const BlockId block = shard->blocks()[position];
      const std::span place = shard->block(block).span();
      shard->set_hash(block, head.hashes[position]);
      if (read_block(file, body.size(), std::exchange(offset, offset + place.size()), head.hashes[position], place) &&
          shard->is_valid(block))
        continue;
      std::ranges::fill(place, std::byte{0});
      shard->mark_damaged(block);
      ++damaged;
    }
    if (damaged > 0) {
      restored.complaints.push_back(fmt::format("{} is damaged: {} of its {} are cut off or fail their checksums",
                                                file.name, damaged, format_count(head.hashes.size(), "block")));
    }
    restored.shards[head.part] = std::move(shard);
  } catch (const Malformed& error) {
    restored.complaints.push_back(fmt::format("{} is damaged: {}", file.name, error.what()));
  }
}

}  // namespace

std::string entry_file(const Entry& entry) {
  return fmt::format("{}-{}.entry", stem_of(entry.version), stem_of(entry.revision));
}

std::string prepared_file(const Entry& entry) {
  return fmt::format("{}-{}.prepared", stem_of(entry.version), stem_of(entry.revision));
}

std::string shard_file(Stamp part) { return stem_of(part) + ".blocks"; }

Bytes seal(std::string_view body) {
  std::string sealed(text_of(Preamble{.body_bytes = static_cast<std::uint32_t>(body.size())}));
  sealed += body;
  sealed += text_of(hash_of(sealed));
  return Bytes::own(std::move(sealed));
}

std::function<std::vector<Bytes>()> contents_of(Stamp part, const Shard& shard) {
  std::vector<Bytes> blocks(shard.blocks().size());
  std::ranges::transform(shard.blocks(), blocks.begin(), [&](BlockId block) { return shard.block(block); });
  // The hashes are not recomputed, so a block that has gone bad in memory fails its hash on disk too.
  ShardHead head{.part = part, .shape = shard.shape(), .manifest = shard.manifest, .hashes = {}};
  for (const BlockId block : shard.blocks()) head.hashes.push_back(shard.hash(block));
  return [blocks, head] {
    std::vector<Bytes> contents{seal(encode(head))};
    contents.insert(contents.end(), blocks.begin(), blocks.end());
    return contents;
  };
}

std::string unseal(const SavedFile& file) {
  const Preamble preamble = preamble_of(file);
  require(sealed_size(preamble.body_bytes) <= file.size, "more bytes");
  std::string sealed(sealed_size(preamble.body_bytes), '\0');
  const std::string_view hashed(sealed.data(), sizeof(Preamble) + preamble.body_bytes);
  require(file.read(0, std::as_writable_bytes(std::span(sealed))) && sealed.ends_with(text_of(hash_of(hashed))),
          "contents that match their checksum");
  if (preamble.format > state_format) throw Incompatible(fmt::format("{} is in format {}", file.name, preamble.format));
  return sealed.substr(sizeof(Preamble), preamble.body_bytes);
}

FileCheck check_of_entry() { return check_by(&unseal); }

FileCheck check_of_blocks(const Shard& shard, RowRange positions) {
  std::vector<std::pair<ByteRange, std::uint64_t>> hashes;
  std::size_t offset = shard.shape().formats().bytes_of(std::span(shard.blocks()).first(positions.first));
  for (std::size_t position = positions.first; position < positions.first + positions.count; ++position) {
    const BlockId block = shard.blocks()[position];
    const ByteRange range{.offset = offset, .size = shard.block(block).size()};
    offset += range.size;
    // Writing the file again would not mend a block that is damaged in memory too.
    if (shard.has(block)) hashes.emplace_back(range, shard.hash(block));
  }
  return check_by([hashes, is_first = positions.first == 0,
                   block_bytes = shard.shape().formats().parity.bytes()](const SavedFile& file) {
    const std::size_t head_bytes = is_first ? unseal(file).size() : preamble_of(file).body_bytes;
    const Bytes block = Bytes::allocate(block_bytes);
    for (const auto& [range, hash] : hashes)
      require(read_block(file, head_bytes, range.offset, hash, block.span().first(range.size)),
              "blocks that match their checksums");
  });
}

Restored restore(std::span<const SavedFile> files) {
  Restored restored;
  for (const SavedFile& file : files) {
    if (is_ours(file.name, ".entry") || is_ours(file.name, ".prepared")) restore_entry(file, restored);
    if (!is_ours(file.name, ".blocks")) continue;
    restored.files.insert(file.name);
    restore_shard(file, restored);  // even if no entry here names it, because other agents may know one that does
  }
  return restored;
}

}  // namespace prorata
