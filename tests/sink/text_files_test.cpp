#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "base/random.hpp"
#include "compute/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/matrix_file.hpp"
#include "sink/formats/number_text.hpp"
#include "tests/support/checks.hpp"

namespace prorata {
namespace {

using namespace std::string_literals;

// Such as "1 2; 3 4".
std::string numbers_in(const std::string& text, const ReadOptions& options = {}) {
  const Array array = parse_matrix(Bytes::own(text), options);
  std::vector<std::string> rows;
  for (std::size_t row = 0; row < array.view.rows; ++row) {
    std::vector<double> values(array.view.columns);
    gather({array.view}, {.rows = {row, 1}, .columns = values.size()}, values.data());
    rows.push_back(fmt::format("{}", fmt::join(values, " ")));
  }
  return join(rows, "; ");
}

void check_refused(const std::string& text, std::initializer_list<const char*> parts, const ReadOptions& options = {}) {
  CAPTURE(text);
  test::check_mentions(test::message_of<InputError>([&] { numbers_in(text, options); }), parts);
}

std::string market(const std::string& kind, const std::string& body) { return "%%MatrixMarket " + kind + "\n" + body; }

}  // namespace

TEST_CASE("the same numbers are read from every form of text") {
  for (
      const std::string& text : {
          "1.5,-2,1234.25\n0.125,5,6\n"s,
          "1.5, -2, 1234.25\r0.125, 5, 6"s,
          "\xef\xbb\xbf"
          "a;b;c\r\n1,5;-2;1.234,25\r\n0,125;5;6\r\n"s,
          "sep=;\n1.5;-2;1'234.25\n.125;+5;6.\n"s,
          "1,5\t\u22122\t1\u00a0234,25\n0,125\t5\t6\n"s,
          "  15e-1   -2  1.23425D+03\n\n\t0.125 5 6  \n"s,
          "1,5 -2 1234,25\n0,125 5 6\n"s,
          "1.5|-2|1234.25\n0.125|5|6\n"s,
          "\"1,5\",\"-2\",\"1234,25\"\n\"0,125\",5,6\n"s,
          "1.5,-2,\"1,234.25\"\n0.125,5,6\n"s,
          "# made by hand\n% and checked\n1.5,-2,1234.25\n# half way\n0.125,5,6\n"s,
          "Results,,\nYear:,2024,\n,,\na,\"b, \"\"the\"\"\nsecond\",c\n1.5,-2,1234.25\n,,\n0.125,5,6\n,,\n"s,
          "Sales, by region\na,b,c\n1.5,-2,1234.25\n0.125,5,6\n"s,
          "Results for 2024\na b c\n1.5 -2 1234.25\n0.125 5 6\n"s,
          "Results\n1.5,-2,1234.25\n0.125,5,6\n"s,
          "1.5,-2,1234.25,\n0.125,5,6,\n"s,
          ",a,b,c\n,1.5,-2,1234.25\n,0.125,5,6\n"s,
          ",0,1,2\n0,1.5,-2,1234.25\n1,0.125,5,6\n"s,
          ",a,b,c\n7,1.5,-2,1234.25\n9,0.125,5,6\n"s,
          "Unnamed: 0,a,b,c\n0,1.5,-2,1234.25\n1,0.125,5,6\n"s,
          "day,a,b,c\n2024-01-01,1.5,-2,1234.25\n2024-01-02,0.125,5,6\n"s,
          "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1.5,-2,1234.25\n\"2\",0.125,5,6\n"s,
          "\"\";\"V1\";\"V2\";\"V3\"\n\"1\";1,5;-2;1234,25\n\"2\";0,125;5;6\n"s,
          "\"V1\" \"V2\" \"V3\"\n\"1\" 1.5 -2 1234.25\n\"2\" 0.125 5 6\n"s,
          "V1 V2 V3\n1 1.5 -2 1234.25\n2 0.125 5 6\n"s,
          "V1\tV2\tV3\nx\t1.5\t-2\t1234.25\ny\t0.125\t5\t6\n"s,
          "1,5;-2;1 234,25\n0,125;5;6\n"s,
          "1.5\t-2\t1 234.25\n0.125\t5\t6\n"s,
          " a b c\n0 1.5 -2 1234.25\n1 0.125 5 6\n"s,
          ",Unnamed: 0,a,b,c\n0,0,1.5,-2,1234.25\n1,1,0.125,5,6\n"s,
          ",a,b,c\n% growth,1.5,-2,1234.25\n#9,9,9\n# of staff,0.125,5,6\n"s,
          "\"2019\",\"2020\",\"2021\"\n1.5,-2,1234.25\n0.125,5,6\n"s,
          market("matrix array real general", "% c\n2 3\n1.5\n.125\n-2\n5\n1234.25\n6\n"),
          " %matrixmarket MATRIX Coordinate Real General\r\r2 3 7\r1 1 1\r1 2 -2\r1 3 1234.25\r2 1 .125\r2 2 5\r2 3 6\r1 1 .5"s,
      }) {
    CAPTURE(text);
    CHECK(numbers_in(text) == "1.5 -2 1234.25; 0.125 5 6");
  }
}

TEST_CASE("small integers between commas are columns, and nan and inf are numbers") {
  CHECK(numbers_in("1,2\n3,4\n") == "1 2; 3 4");
  CHECK(numbers_in("0,1,2\n3,4,5\n") == "0 1 2; 3 4 5");
  CHECK(numbers_in("a,b\n1,234\n") == "1 234");
  CHECK(numbers_in("1, 234\n") == "1 234");
  CHECK(numbers_in("nan,-Inf\nInfinity,1e-999\n") == "nan -inf; inf 0");
  CHECK(numbers_in("x\n1\n2\n") == "1; 2");
  CHECK(numbers_in("a,b\nTrue,FALSE\n") == "1 0");
}

TEST_CASE("what is ambiguous is refused with its place, and the flag that it names settles it") {
  check_refused("1,234\n5,678\n", {"line 1, column 1", "'1,234'", "--delimiter ,", "--decimal ,", "--delimiter none"});
  CHECK(numbers_in("1,234\n5,678\n", {.delimiter = ','}) == "1 234; 5 678");
  CHECK(numbers_in("1,234\n5,678\n", {.decimal = ','}) == "1.234; 5.678");
  CHECK(numbers_in("1,234\n5,678\n", {.delimiter = no_delimiter, .decimal = '.'}) == "1234; 5678");
  for (const char* text : {"3,05\n1,5\n", "x\n1,5\n2,5\n", "1,5\n2\n", "-0,5\n", "1,4142135\n"})
    check_refused(text, {"--decimal ,"});

  check_refused("a;b\n1;2\n3;1,234\n", {"line 3, column 2", "--decimal"});
  check_refused("1;1.234\n", {"line 1, column 2", "--decimal"});
  CHECK(numbers_in("1;1.234\n0,5;2\n") == "1 1234; 0.5 2");
  check_refused("1;0,5\n2;0.5\n", {"line 2, column 2", "--decimal"});

  check_refused("# Monday, room 3\n1,05\n2,25\n", {"--decimal ,"});
  check_refused("country,2019,2020\nFR,1.5,2\nDE,3.5,4\n", {"line 1, column 2", "--header"}, {.index_column = true});
  CHECK(numbers_in("# x,y\n1.5,2\n3.5,4\n", {.header = true}) == "1.5 2; 3.5 4");
  check_refused("0,1\n0.5,1.5\n", {"line 1", "--header"});
  CHECK(numbers_in("0,1\n0.5,1.5\n", {.header = true}) == "0.5 1.5");
  check_refused("id,10,20\n1,2.5,3\n2,2.5,4\n", {"line 1, column 1", "--header yes"});
  CHECK(numbers_in("id,2019\n1,2.5\n", {.header = true, .index_column = true}) == "2.5");
}

TEST_CASE("a ragged row, a blank cell and a word are refused wherever they are") {
  check_refused("1,2,3\n4,5\n", {"line 2, column 3", "line 1 has 3", "--skip-incomplete"});
  check_refused("1,2,3\r\n\r\n4,5,6,7\r\n", {"line 3, column 4"});
  check_refused("a,b\n7,2,3\n5,2,3\n", {"line 2, column 3", "--index-column"});
  check_refused("a,b,c\n1,,3\n", {"line 2, column 2", "'b'", "blank", "--fill"});
  check_refused(",5,6\n1,2,3\n", {"line 1, column 1", "blank"});
  check_refused("a\n1\n\"\"\n2\n", {"line 3, column 1", "blank"});
  check_refused("1,2.5\n#N/A,3\n", {"line 2, column 1", "missing"});
  check_refused("a,b\n1.5,2\n#####,5\n6.5,7\n", {"line 3, column 1"});
  check_refused("price,x\n$10.50,1\n$12.00,2\n", {"line 2, column 1", "'price'"});
  check_refused("# a,b\x1b\n1,2.5\n3,x\n", {"--drop b\\x1b"});
  check_refused("1,1e999\n", {"line 1, column 2"});
  for (const char* header : {"", "a,b,c\n"}) {
    for (std::size_t row = 0; row < 3; ++row) {
      for (std::size_t column = 0; column < 3; ++column) {
        std::string rows = "1,2,3\n4,5,6\n7,8,9\n";
        rows[(6 * row) + (2 * column)] = 'x';
        const std::string place = fmt::format("line {}, column {}", row + (*header == 0 ? 1 : 2), column + 1);
        check_refused(header + rows, {place.c_str(), "'x'", "--drop"});
      }
    }
  }
  check_refused("a,b\nkg,m\n1,2\n3,4\n", {"line 2, column 1"});
  check_refused("v\noops\n1\n2\n", {"line 2, column 1", "--skip-lines"});

  const std::string gaps = "a,b,c\n1,,red\n2,-999,red\n3,4,blue\n";
  CHECK(numbers_in(gaps, {.drop = {"c"}, .fill = 0}) == "1 0; 2 -999; 3 4");
  CHECK(numbers_in(gaps, {.drop = {"3"}, .missing = {"-999"}, .skip_incomplete = true}) == "3 4");
  check_refused(gaps, {"--drop", "'a', 'b', 'c'"}, {.drop = {"d"}});
  CHECK(numbers_in("1 2 3\n4,5.5\n", {.skip_lines = 1}) == "4 5.5");
}

TEST_CASE("columns have distinct names, from a header or from NumPy's comment") {
  const auto names = [](const std::string& text) { return join(parse_matrix(Bytes::own(text), {}).names, "|"); };
  CHECK(names("a,a,,\"x \"\"y\"\"\",gr\xf6\xdf\n1,2,3,4,5\n") == "a|a (column 2)|3|x \"y\"|größ");
  CHECK(names("# a b\n1 2\n") == "a|b");
  CHECK(names("1 2\n") == "1|2");
}

TEST_CASE("Matrix Market's symmetries are filled in") {
  CHECK(numbers_in(market("matrix array integer symmetric", "2 2\n1\n2\n3\n")) == "1 2; 2 3");
  CHECK(numbers_in(market("matrix array real skew-symmetric", "3 3\n1\n2\n3\n")) == "0 -1 -2; 1 0 -3; 2 3 0");
  CHECK(numbers_in(market("matrix coordinate real hermitian", "2 2 3\n2 1 5\n2 2 1\n2 1 2\n")) == "0 7; 7 1");
  CHECK(numbers_in(market("matrix coordinate real skew-symmetric", "2 2 1\n1 2 5\n")) == "0 5; -5 0");
  CHECK(numbers_in(market("matrix coordinate pattern symmetric", "2 2 2\n1 1\n2 1\n")) == "1 1; 1 0");
  CHECK(parse_matrix(Bytes::own(market("vector coordinate real general", "3 1\n2 5\n")), {}).is_vector);
  CHECK(parse_matrix(Bytes::own(market("matrix array real general", "0 3\n")), {}).view.columns == 3);
}

TEST_CASE("a Matrix Market file that contradicts itself, or is too large, is refused") {
  check_refused(market("matrix coordinate complex general", "1 1 0\n"), {"complex"});
  check_refused("Output:\n" + market("matrix coordinate real general", "1 1 1\n1 1 5\n"), {"line 1"});
  check_refused(market("matrix coordinate real", "1 1 0\n"), {"line 1", "general"});
  check_refused(market("matrix coordinate real general", "2 2 1\n0 1 5\n"), {"line 3, column 1", "from 1 to 2"});
  check_refused(market("matrix coordinate real general", "2 2 2\n1 1 5\n"), {"truncated"});
  check_refused(market("matrix array real general", "1 1\n5\n6\n"), {"line 4", "more than"});
  check_refused(market("matrix array real general", "2000000000 2000000000\n5\n"), {"truncated"});
  check_refused(market("matrix coordinate real symmetric", "2 2 2\n1 2 5\n2 1 5\n"), {"line 4", "both sides"});
  check_refused(market("matrix coordinate real general", "100000 100000 0\n"), {"74.5 GiB", "--expand-to"});
}

TEST_CASE("what is no matrix file is refused by name") {
  check_refused("", {"empty"});
  check_refused("PK\3\4....", {".xlsx"});
  check_refused("\x7f\x45LF\2\1\1\0\0"s, {"neither"});
  check_refused("\x1f\x8b\x08\0\0"s, {"gzip", "truncated"});
  check_refused("\xff\xfe\x31\0\x32"s, {"UTF-16"});
}

TEST_CASE("every float64 is written so that it reads back exactly") {
  Random random(1);
  for (int count = 0; count < 20'000; ++count) {
    const auto value = std::bit_cast<double>(random.next() >> (count % 2 == 0 ? 0 : random.below(64)));
    if (std::isnan(value)) continue;
    std::string text;
    append_number(text, value);
    REQUIRE(read_number(text) == value);
  }
  CHECK(is_rounded_integer("9007199254740993", 0x1p53));
  CHECK_FALSE(is_rounded_integer("-9007199254740992", -0x1p53));
}

}  // namespace prorata
