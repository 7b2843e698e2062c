// The targets that read a matrix from a file's bytes.

#include <fmt/format.h>

#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "compute/sparse/compressed.hpp"
#include "sink/formats/matrix_file.hpp"
#include "sink/formats/npy_header.hpp"
#include "sink/formats/packed/archive.hpp"
#include "sink/formats/slab_reader.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/simulation/invariant_checker.hpp"

namespace prorata::fuzz {
namespace {

void touch_last_entry(const MatrixView& matrix) {
  if (matrix.sparse) {
    const HeldView rows = canonical(matrix);
    std::vector<double> values;
    load_entries(rows.view, entries_in(rows.view, {0, rows.view.rows}), values);
    return;
  }
  if (matrix.rows == 0 || matrix.columns == 0) return;
  static_cast<void>(
      element_at(matrix.is_complex ? parts_of(matrix, true) : matrix, matrix.rows - 1, matrix.columns - 1));
}

bool reads_matrix(std::string_view input, const ReadOptions& options) {
  return accepts([&] { read_and_touch(input, options); });
}

void read_in_slabs(std::string_view input, int axis) {
  accepts([&] {
    SlabReader reader("input", {.mapped = {}, .stream = stream_of(Bytes::own(std::string(input)))},
                      {.expand_to = mebibyte}, axis, 160);
    for (std::size_t slabs = 0; slabs < 100; ++slabs) {
      const std::optional<Array> slab = reader.next();
      if (!slab) return;
      touch_last_entry(slab->view);
    }
  });
}

std::string zipped(std::span<const NewMember> members) {
  std::string zip;
  write_zip(members, [&](std::span<const std::byte> bytes) {
    zip.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  return zip;
}

}  // namespace

Array read_and_touch(std::string_view file, const ReadOptions& options) {
  const Bytes contents = Bytes::allocate(file.size());  // aligned as a mapping is
  std::ranges::copy(std::as_bytes(std::span(file)), contents.data());
  Array array = parse_matrix(contents, options);
  for (const std::string& warning : array.warnings)
    test::demand(printable(warning) == warning, "a warning let the input's bytes through");
  test::demand(array.names.empty() || array.names.size() == array.view.columns, "the names do not match the columns");
  touch_last_entry(array.view);
  return array;
}

bool run_matrix_file(std::string_view input) {
  reads_matrix(input, {.header = input.size() % 2 == 0,
                       .index_column = input.size() % 3 == 0,
                       .skip_lines = 1,
                       .drop = {"2"},
                       .missing = {"0"},
                       .skip_incomplete = true,
                       .expand_to = mebibyte});
  reads_matrix(input, {.decimal = ',', .fill = 0, .expand_to = mebibyte});
  read_in_slabs(input, input.size() % 4 == 0 ? 1 : 0);
  return reads_matrix(input, {.expand_to = mebibyte});
}

std::vector<std::string> matrix_file_seeds() {
  using namespace std::string_literals;
  return {format_npy_header({.type = "<f8", .shape = {2, 3}}) + std::string(48, '\1'),
          format_npy_header({.type = ">i2", .shape = {4}}) + std::string(8, '\1'),
          "%%MatrixMarket matrix coordinate real skew-symmetric\n% c\n3 3 2\n2 1 1.5\n3 1 -2e3\n",
          format_npy_header({.type = "<c8", .shape = {9, 2}}) + std::string(144, '\1'),
          "%%MatrixMarket matrix coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 3 -4\n",
          "%%MatrixMarket matrix array integer symmetric\n2 2\n1\n2\n3\n",
          "%%MatrixMarket vector coordinate pattern general\n4 1\n2\n",
          "sep=;\r\nTitle;;\r\n\r\n\"\";\"a \"\"b\"\"\";c\r\nx;1.234,5;nan\r\n;;\r\ny;-2,5E3;1\r\n",
          "# a,b\n1,2.5\n3,\"1,000\"\n",
          "\"a\" \"b\"\n\"1\" 1D3 TRUE\n\"2\" +inf 4\n",
          ",0,1\n0,1,2\n1,3,4\n",
          "# shape: 0 3\n",
          zipped(std::array{NewMember{"README", "a"}, NewMember{"a/b.csv", "1,2\n"}}),
          "\xff\xfe\x31\0\t\0\x32\0\n\0"s,
          "\x1f\x8b\x08\0\0\0\0\0\0\x03\x33\xe4\x02\0\x53\xfc\x51\x67\x02\0\0\0"s};
}

// The arrays of a .npz file, parted by their magic string. They are packed here, since no fuzzer would find their CRC.
bool run_npz(std::string_view input) {
  std::vector<NewMember> members;
  for (const char* name : {"format", "shape", "data", "indices", "indptr", "offsets", "row", "col"}) {
    const std::string_view member = input.substr(0, input.find("\x93NUMPY", 1));
    input.remove_prefix(member.size());
    members.push_back({fmt::format("{}.npy", name), std::string(member)});
  }
  return reads_matrix(zipped(members), {.expand_to = mebibyte});
}

std::vector<std::string> npz_seeds() {
  const auto array = [](std::vector<std::size_t> shape, const std::string& bytes) {
    return format_npy_header({.type = "|u1", .shape = std::move(shape)}) + bytes;
  };
  using namespace std::string_literals;
  const std::string index =
      array({2}, "\1\0"s) + array({3}, "\0\1\2"s) + array({1}, "\1") + array({2}, "\1\0"s) + array({2}, "\0\1"s);
  std::vector<std::string> seeds;
  for (const auto& [format, shape] : std::map<std::string, std::vector<std::size_t>>{
           {"csr", {2}}, {"csc", {2}}, {"coo", {2}}, {"bsr", {2, 1, 1}}, {"dia", {1, 2}}})
    seeds.push_back(array({3}, format).append(array({2}, "\2\2")).append(array(shape, "\7\5")).append(index));
  return seeds;
}

}  // namespace prorata::fuzz
