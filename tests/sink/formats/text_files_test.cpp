#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>

#include "base/random.hpp"
#include "compute/kernels/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/matrix_file.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/sparse_array.hpp"
#include "tests/support/checks.hpp"

namespace prorata {
namespace {

using namespace std::string_literals;

// Such as "1 2; 3 4".
std::string numbers_in(const std::string& text, const ReadOptions& options = {}) {
  const Array array = made_dense(parse_matrix(Bytes::own(text), options), options.expand_to);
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

std::string warnings_for(const std::string& text, const ReadOptions& options = {}) {
  return join(parse_matrix(Bytes::own(text), options).warnings, "\n");
}

std::string market(const std::string& kind, const std::string& body) { return "%%MatrixMarket " + kind + "\n" + body; }

}  // namespace

TEST_CASE("a categorical column is read as the places of its cells among its sorted levels") {
  const auto levels_in = [](const std::string& text, const ReadOptions& options) {
    return join(parse_matrix(Bytes::own(text), options).levels.at(0), "|");
  };
  ReadOptions options{.categorical = std::vector<std::string>{"g"}};
  const std::string words = "g,y\nb,1\n\"a, \"\"x\"\"\",2\nNone,3\n\xe9,4\n";  // distinct, and so like labels of rows
  CHECK(numbers_in(words, options) == "2 1; 1 2; 0 3; 3 4");
  CHECK(levels_in(words, options) == "None|a, \"x\"|b|é");
  CHECK(levels_in("g;y\n10;1,5\n2,0;2\n2;3\n", options) == "2,0|10");
  CHECK(levels_in("g,y\n10,1\n3+,2\n2,3\n", options) == "10|2|3+");
  check_refused("g,y\na,1\nNA,2\n", {"line 3", "missing", "--skip-incomplete"}, options);
  options.fill = 0;
  CHECK(levels_in("g,y\na,1\nNA,2\n", options) == "0|a");
}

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
          "```csv\na,b,c\n1.5,-2,1234.25\n0.125,5,6\n```\n"s,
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
  check_refused(market("matrix coordinate complex hermitian", "1 1 1\n1 1 2 3\n"), {"real diagonal"});
  check_refused(market("matrix array complex general", "1 1\n2\n"), {"in 2 numbers"});
  check_refused("Output:\n" + market("matrix coordinate real general", "1 1 1\n1 1 5\n"), {"line 1"});
  check_refused(market("matrix coordinate real", "1 1 0\n"), {"line 1", "general"});
  check_refused(market("matrix coordinate real general", "2 2 1\n0 1 5\n"), {"line 3, column 1", "from 1 to 2"});
  check_refused(market("matrix coordinate real general", "2 2 2\n1 1 5\n"), {"truncated"});
  check_refused(market("matrix array real general", "1 1\n5\n6\n"), {"line 4", "more than"});
  check_refused(market("matrix array real general", "2000000000 2000000000\n5\n"), {"truncated"});
  check_refused(market("matrix coordinate real symmetric", "2 2 2\n1 2 5\n2 1 5\n"), {"line 4", "both sides"});
  check_refused(market("matrix coordinate real general", "100000 100000 0\n"), {"74.5 GiB", "--expand-to"});
  check_refused(market("matrix coordinate real general", "2000000000 1 0\n"), {"without entries", "--expand-to"});
  check_refused(market("matrix coordinate real general", "2 2 3\r\n1 1 5\r\n% c\r\n1 2 1D1\r\n2 3 1\r\n"),
                {"line 6, column 2"});
  check_refused(market("matrix coordinate real general", "2 2 1\n1 1 5x\n"), {"line 3, column 3"});
  check_refused(market("matrix coordinate real general", "2 2 1\n1 18446744073709551617 5\n"), {"from 1 to 2"});
}

TEST_CASE("a long Matrix Market file whose last line has no end may have been cut") {
  std::string text = market("matrix coordinate real general", "1 1 100\n");
  for (int line = 0; line < 100; ++line) text += "1 1 0.25\n";
  CHECK(warnings_for(text).empty());
  test::check_mentions(warnings_for(text.substr(0, text.size() - 2)), {"cut short"});
}

TEST_CASE("what is no matrix file is refused by name") {
  check_refused("", {"empty"});
  check_refused("PK\3\4....", {"archive is damaged"});
  check_refused("\x7f\x45LF\2\1\1\0\0"s, {"neither"});
  check_refused("\x1f\x8b\x08\0\0"s, {"gzip", "truncated"});
  check_refused("\xff\xfe\x31\0\x32"s, {"UTF-16"});
}

TEST_CASE("a well-known format is named, with a way to convert it") {
  check_refused("PK\3\4....xl/workbook.xml", {"Excel", "CSV"});
  check_refused("\x40\0\0\0\0\0\0\0{\"a\":"s, {"safetensors"});
  check_refused("X\n\0\0\0\3"s, {"readRDS"});
  check_refused("CDF\1\0\0"s, {"NetCDF"});
  check_refused("ARROW1\0\0"s, {"read_feather"});
  check_refused("<stata_dta><header>", {"read_stata"});
  check_refused("SQLite format 3\0"s, {"sqlite3"});
  for (const char* text : {"[[1,2],[3,4]]", "[\n1,\n2\n]\n", "{\"a\": 1}\n{\"a\": 2}\n"}) check_refused(text, {"JSON"});
  check_refused("+1 1:0.5 3:2\n-1 2:1\n", {"LIBSVM"});
  check_refused("title  KEY\n 3 1 1 1\nRUA 2 2 2 0\n(3I5) (2I5) (2E15.8)\n 1 2 3\n", {"Harwell-Boeing"});
  check_refused("% c\n@RELATION r\n@attribute a real\n@attribute b {x,y}\n@data\n1,x\n2,y\n", {"ARFF", "loadarff"});
  for (const std::string header : {"[1],[2]", "FEA1,FEA2", "CDF,PDF", "{a},{b}"})
    CHECK(numbers_in(header + "\n1.5,2\n") == "1.5 2");
}

TEST_CASE("Matrix Market without its banner does not pass for a table") {
  check_refused("% c\n3 3 3\n1 1 2.5\n2 2 4\n3 1 -1\n", {"line 2", "matrix coordinate real", "--delimiter space"});
  check_refused("MatrixMarket matrix coordinate real general\n2 2 1\n1 1 2.5\n", {"banner"});
  check_refused("%%MatrixMarket\u00a0matrix\u00a0array\u00a0real\u00a0general\n1 1\n2\n", {"no-break spaces"});
  check_refused("3 3 2\n1 1\n2 2\n", {"matrix coordinate pattern"});
  check_refused("2 2\n1\n2\n3\n4\n", {"matrix array real"}, {.skip_incomplete = true});
  CHECK(numbers_in("2 2 1\n1 1 2.5\n", {.delimiter = ' '}) == "2 2 1; 1 1 2.5");
  CHECK(numbers_in("2 2 1\n1 1 2\n") == "2 2 1; 1 1 2");
  test::check_mentions(warnings_for("2 2 1\n1 1 2\n"), {"banner"});

  const Bytes truncated = Bytes::own("3 3 9\n1 1 2.5\n");
  CHECK(parse_matrix(truncated, {}, "a.txt").warnings.empty());
  test::check_mentions(test::message_of<InputError>([&] { parse_matrix(truncated, {}, "a.MTX.gz"); }), {"banner"});
  CHECK(parse_matrix(Bytes::own("1.5 2 3\n4 5 6\n"), {}, "a.mtx").view.rows == 2);
}

TEST_CASE("a column that numbers the rows is named in a warning, and a fit leaves out R's row names") {
  const std::string rows = ",a\n1,2.5\n2,7\n3,1\n4,8\n5,3\n";
  for (const std::string name : {"id", "Index", "No.", "#", "rownames", "Zeile", "X"}) {
    test::check_mentions(warnings_for(name + rows), {("--drop '" + name + "'").c_str(), "--index-column no"});
    CHECK(numbers_in(name + rows) == "1 2.5; 2 7; 3 1; 4 8; 5 3");
    CHECK(warnings_for(name + rows, {.index_column = false}).empty());
  }
  test::check_mentions(warnings_for("a,patient_id\n2.5,17\n7,4\n1,30\n"), {"--drop 'patient_id'"});
  CHECK(warnings_for("time" + rows, {.is_for_fit = true}).empty());
  CHECK(warnings_for("index,a\n1.5,2\n2.5,7\n3,1\n").empty());
  CHECK(numbers_in("rownames" + rows, {.is_for_fit = true}) == "2.5; 7; 1; 8; 3");
}

TEST_CASE("rows of totals are left out of a fit if label and numbers agree, and otherwise named in a warning") {
  const std::string table = ",a,b\np,1,10.5\nq,2,30\nr,6,19.5\n";
  const std::string clean = "1 10.5; 2 30; 6 19.5";
  for (const char* foot : {"Total,9,60\n", "GRAND TOTAL:,9,60.1\n", "Sum,9,0.5\nMean,3,20\n"}) {
    CAPTURE(foot);
    CHECK(numbers_in(table + foot, {.is_for_fit = true}) == clean);
    test::check_mentions(warnings_for(table + foot, {.is_for_fit = true}), {"line 5", "--total-rows keep"});
  }
  for (const char* foot : {"Total,9,60\n", ",9,60\n", "z,3,20\n", "Total,100,100\n", "Median,2,19.5\n"}) {
    CAPTURE(foot);
    CHECK(parse_matrix(Bytes::own(table + foot), {}).view.rows == 4);
    test::check_mentions(warnings_for(table + foot), {"line 5", "--total-rows drop"});
    CHECK(numbers_in(table + foot, {.total_rows = TotalRows::drop}) == clean);
    CHECK(warnings_for(table + foot, {.total_rows = TotalRows::keep, .is_for_fit = true}).empty());
  }
  CHECK(numbers_in(",a\np,1\nq,2\nSubtotal,3\nr,4\ns,5\nSubtotal,9\nTotal,12\n", {.is_for_fit = true}) == "1; 2; 4; 5");
  CHECK(warnings_for(",a,b\np,1,10\nTotal SA,7,3\nq,2,30\nr,6,19\n", {.is_for_fit = true}).empty());
  CHECK(numbers_in(table + "s,4,4\n", {.total_rows = TotalRows::drop}) == clean + "; 4 4");

  const std::string years = "year,a\n2020,1.5\n2021,2\nTotal,3.5\n";
  check_refused(years, {"line 4", "--total-rows drop"});
  CHECK(numbers_in(years, {.total_rows = TotalRows::drop}) == "2020 1.5; 2021 2");
}

TEST_CASE("a column of totals is named in a warning") {
  test::check_mentions(warnings_for("y,a,b,Total\n9,1,2.5,3.5\n1,4,1,5\n4,2,7,9\n"), {"--drop 'Total'"});
  test::check_mentions(warnings_for("a,b,\n1,2.5,3.5\n4,1,5\n2,7,9\n3,3,6\n"), {"--drop '3'"});
  CHECK(warnings_for("a,b,total bill\n1,2.5,30\n4,1,5\n2,7,12\n").empty());
}

TEST_CASE("one message names every column that cannot be read") {
  check_refused(
      "a,b,c,d,e\n1,red,2,3,4\n2,red,,3,5\n3,blue,4,3,big\n",
      {"line 2, column 2", "'c' (blank on line 3)", "'e' ('big' on line 4)", "give --drop 'b' --drop 'c' --drop 'e'"});
}

TEST_CASE("a number beyond the range of float64 is called that, and is never a header or a label") {
  for (const std::string& text : {"1e999\n2\n"s, "a,b\n1e400,1\n-2e400,2\n"s, "a;b\n1;2,5E+99999\n"s,
                                  std::string(400, '9'), market("matrix array real general", "1 1\n1D999\n")})
    check_refused(text, {"range of float64"});
  CHECK(numbers_in("1e-99999 1.5\n") == "0 1.5");
  CHECK(numbers_in("commit,a\n12e4567,1\nabc1234,2\n") == "1; 2");
}

TEST_CASE("a first row of accountants' negative numbers is not lost as a header") {
  check_refused("(1.50),(2.25)\n3.5,4\n", {"line 1, column 1", "minus sign"});
  check_refused("1.50-,2.25-\n3.5,4\n", {"line 1, column 1", "minus sign"});
  CHECK(numbers_in("(1),(2)\n3.5,4\n") == "3.5 4");
}

TEST_CASE("a column may be named in another case, unless that is ambiguous") {
  CHECK(numbers_in("AGE,b\n1.5,2\n", {.drop = {"age"}}) == "2");
  CHECK(numbers_in("AGE,age\n1.5,2\n", {.drop = {"age"}}) == "1.5");
  check_refused("AGE,Age\n1.5,2\n", {"no column 'age'"}, {.drop = {"age"}});
}

TEST_CASE("quotes of any style are not part of a column's name") {
  const auto names = [](const std::string& text) { return join(parse_matrix(Bytes::own(text), {}).names, "|"); };
  for (const std::string header : {"'a','b c'", "“a”,“b c”", "‘a’, ‘b c’", "„a“,«b c»", "`a`,`b c`", R"(""a"",""b c"")",
                                   R"("""a""","'b c'")", R"(\"a\",\"b c\")", "\223a\224,\221b c\222"}) {
    CAPTURE(header);
    CHECK(names(header + "\n1.5,2\n") == "a|b c");
  }
  CHECK(names("'a, b','it''s',f',5' 6'\n1.5,2,3,4\n") == "a, b|it's|f'|5' 6'");
  CHECK(names("'a b' `c d`\n1.5 2\n") == "a b|c d");
  CHECK(names("'','a'\n7,2.5\n") == "a");
  CHECK(numbers_in("'a','b'\n1.5,2\n", {.drop = {"'a'"}}) == "2");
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
