#include "sink/formats/slab_reader.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "compute/kernels/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/matrix_file.hpp"
#include "tests/support/checks.hpp"

namespace prorata {
namespace {

struct Reading {
  std::vector<double> entries{};  // in the order of the axis
  std::vector<std::string> warnings{};
  std::size_t slabs = 0;

  void add(const Array& slab, int axis) {
    const MatrixView lines = axis == 0 ? slab.view : slab.view.transposed();
    entries.resize(entries.size() + (lines.rows * lines.columns));
    gather({lines}, {{0, lines.rows}, 0, lines.columns}, std::span(entries).last(lines.rows * lines.columns).data());
    warnings.insert(warnings.end(), slab.warnings.begin(), slab.warnings.end());
    ++slabs;
  }
};

Reading read_slabs(const std::string& contents, std::size_t slab_bytes, const ReadOptions& options = {}, int axis = 0,
                   bool is_mapped = false) {
  const Bytes bytes = Bytes::own(contents);
  SlabReader reader("a", {.mapped = is_mapped ? bytes : Bytes(), .stream = stream_of(bytes)}, options, axis,
                    slab_bytes);
  Reading reading;
  while (const std::optional<Array> slab = reader.next()) reading.add(*slab, axis);
  return reading;
}

std::string long_table(std::string_view line_end, std::size_t rows = 400) {
  std::string text = fmt::format(
      "\xef\xbb\xbf"
      "note;x;y{}",
      line_end);
  for (std::size_t row = 0; row < rows; ++row) {
    const char* late = row % 50 == 0 ? "NA" : "2,5";
    text += fmt::format("\"one{0}two\";{1};{2}{0}", line_end, row * row, row < 200 ? "3" : late);
    if (row % 70 == 0) text += fmt::format("# a comment{}", line_end);
  }
  return text;
}

}  // namespace

TEST_CASE("a table gives the same numbers and warnings in slabs of any size") {
  const ReadOptions options{.drop = {"note"}, .skip_incomplete = true};
  for (const char* line_end : {"\n", "\r\n", "\r"}) {
    const Reading whole = read_slabs(long_table(line_end), mebibyte, options);
    REQUIRE(whole.entries.size() == 2 * 396);
    CHECK(whole.entries.back() == 2.5);
    for (std::size_t slab_bytes = 500; slab_bytes < 560; ++slab_bytes) {
      const Reading cut = read_slabs(long_table(line_end), slab_bytes, options);
      CHECK(cut.slabs > 5);
      CHECK(cut.entries == whole.entries);
      CHECK(cut.warnings == whole.warnings);
    }
  }
}

TEST_CASE("a bad cell in a late slab is named by its line in the file") {
  const ReadOptions options{.drop = {"note"}};
  const auto message = [&](std::size_t slab_bytes) {
    return test::message_of<InputError>([&] { read_slabs(long_table("\n"), slab_bytes, options); });
  };
  test::check_mentions(message(500), {"a: line 405, column 3", "missing value"});
  CHECK(message(500) == message(mebibyte));
}

TEST_CASE("a .npy file gives the same numbers in slabs, in either order and along either axis") {
  std::string data;
  for (int i = 0; i < 40 * 30 * 2; ++i) data += static_cast<char>(i % 61);
  for (const char* type : {"<i2", ">i2", "<f2"}) {
    for (const int variant : {0, 1, 2, 3, 4, 5, 6, 7}) {
      const int axis = variant % 2;
      const bool is_fortran = variant % 4 >= 2;
      const bool is_mapped = variant >= 4;
      const std::string file = format_npy_header({.type = type, .fortran_order = is_fortran, .shape = {40, 30}}) + data;
      const Reading cut = read_slabs(file + "!", 300, {}, axis, is_mapped);
      CHECK(cut.entries == read_slabs(file, mebibyte, {}, axis).entries);
      CHECK((cut.slabs > 1) == (is_mapped || is_fortran == (axis == 1)));
      CHECK(cut.warnings == std::vector<std::string>{"a: ignoring 1 byte after the array"});
      test::check_mentions(
          test::message_of<InputError>([&] { read_slabs(file.substr(0, 2000), 300, {}, axis, is_mapped); }),
          {"truncated", "it has 1872"});
    }
  }
}

}  // namespace prorata
