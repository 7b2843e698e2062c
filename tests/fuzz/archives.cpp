// The target that packs files into layers of archives and compression, and reads a matrix from the result.

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/numbers.hpp"
#include "sink/formats/matrix_file.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/simulation/invariant_checker.hpp"

namespace prorata::fuzz {
namespace {

// An input is a line with a letter for each layer from the inside out, a line with the --member, and then files that
// are parted by form feeds. A file's first line is its name.
constexpr std::size_t layers_tried_max = 6;
constexpr char truncation = '-';
constexpr char flipped_bit = '^';

struct PackedFile {
  std::string name;
  std::string contents;
};

struct Packer {
  char letter;
  int format;
  int filter;
};

constexpr std::array packers{Packer{'t', ARCHIVE_FORMAT_TAR_PAX_RESTRICTED, ARCHIVE_FILTER_NONE},
                             Packer{'u', ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_NONE},
                             Packer{'z', ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE},
                             Packer{'g', ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_GZIP},
                             Packer{'b', ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_BZIP2},
                             Packer{'x', ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_XZ},
                             Packer{'s', ARCHIVE_FORMAT_RAW, ARCHIVE_FILTER_ZSTD}};

std::string take_until(char end, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return std::string(taken);
}

// Files that libarchive will not write, such as one without a name, are left out.
std::string pack_files(std::span<const PackedFile> files, const Packer& packer) {
  std::string packed;
  const auto append = [](archive* /*handle*/, void* to, const void* bytes, std::size_t size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  const std::unique_ptr<archive, decltype(&archive_write_free)> out(archive_write_new(), archive_write_free);
  archive_write_set_format(out.get(), packer.format);
  archive_write_add_filter(out.get(), packer.filter);
  archive_write_set_filter_option(out.get(), nullptr, "compression-level", "1");
  archive_write_set_filter_option(out.get(), "gzip", "timestamp", nullptr);
  archive_write_set_bytes_per_block(out.get(), 0);
  archive_write_open(out.get(), &packed, nullptr, append, nullptr);
  for (const auto& [name, contents] : packer.format == ARCHIVE_FORMAT_RAW ? files.first(1) : files) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(contents.size()));
    if (!name.empty() && name.front() != '\0' && archive_write_header(out.get(), entry.get()) >= ARCHIVE_WARN)
      archive_write_data(out.get(), contents.data(), contents.size());
  }
  archive_write_close(out.get());
  return packed;
}

// The matrix's rows and columns, or nothing if the file is refused.
std::optional<std::pair<std::size_t, std::size_t>> shape_in(const std::string& file, const ReadOptions& options) {
  std::optional<std::pair<std::size_t, std::size_t>> shape;
  accepts([&] {
    const MatrixView matrix = read_and_touch(file, options).view;
    shape = {matrix.rows, matrix.columns};
  });
  return shape;
}

}  // namespace

bool run_archive(std::string_view input) {
  const std::size_t place = input.size() * 7919;  // of damage, so that it moves with every change of length
  const std::string layers = take_until('\n', input).substr(0, layers_tried_max);
  ReadOptions options{.expand_to = mebibyte};
  if (const std::string member = take_until('\n', input); !member.empty()) options.member = member;
  std::vector<PackedFile> files;
  while (!input.empty()) files.push_back({take_until('\n', input), take_until('\f', input)});
  if (files.empty()) return false;

  std::vector<PackedFile> packed = files;
  for (const char layer : layers) {
    std::string& first = packed.front().contents;
    if (layer == truncation && !first.empty()) first.resize(place % first.size());
    if (layer == flipped_bit && !first.empty()) first[place % first.size()] ^= 1;
    if (const auto* packer = std::ranges::find(packers, layer, &Packer::letter); packer != packers.end())
      packed = {{"inner", pack_files(packed, *packer)}};
  }
  const auto shape = shape_in(packed.front().contents, options);
  // Damage to the files themselves may leave another matrix, and so may a file that is an archive too.
  const auto has_that_shape = [&](const PackedFile& file) {
    return is_packed(file.contents) || shape_in(file.contents, {.expand_to = mebibyte}) == shape;
  };
  const bool is_damaged = layers.find_first_of({truncation, flipped_bit}) != std::string::npos;
  test::demand(!shape || is_damaged || std::ranges::any_of(files, has_that_shape), "packing changed a matrix");
  return shape.has_value();
}

std::vector<std::string> archive_seeds() {
  const std::string table = "a/table.csv\n1,2\n3,4\n";
  const std::string both = table + "\f./b.mtx\n%%MatrixMarket matrix array real general\n1 1\n7\n";
  return {"z\n\n" + table + "\fREADME\nA table.\f__MACOSX/._table.csv\n\1",
          "tg\nb.mtx\n" + both,
          "ux\ntable.csv\n" + both,
          "zts\ninner/b.mtx\n" + both,
          "gtb\n\n" + table,
          "t\n\n" + table + "\fnotes.txt\nMore text.\f" + table};
}

}  // namespace prorata::fuzz
