#include "sink/formats/npy.hpp"

#include "compute/kernels/elements.hpp"
#include "prorata/error.hpp"
#include "sink/formats/npy_header.hpp"
#include "tests/support/checks.hpp"

namespace prorata {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& dictionary, const std::string& data = "") {
  return "\x93NUMPY\x01\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary + data;
}

void check_npy_refused(const std::string& file, std::initializer_list<const char*> parts) {
  test::check_mentions(test::message_of<InputError>([&] { parse_npy(Bytes::own(file)); }), parts);
}

}  // namespace

TEST_CASE("an old, unpadded header with its keys in another order is read") {
  const Array array = parse_npy(
      Bytes::own(npy("{'shape': (2L, 2L), \"fortran_order\": True, u'descr': '>i2'}", "\0\1\0\2\1\0\xff\xff"s)));
  CHECK(element_at(array.view, 1, 0) == 2);
  CHECK(element_at(array.view, 0, 1) == 256);
  CHECK(element_at(array.view, 1, 1) == -1);
}

TEST_CASE("a file cut off anywhere is refused as truncated") {
  const std::string whole = format_npy_header({.type = "<f8", .shape = {2, 3}}) + std::string(48, '\0');
  CHECK(whole.size() == 128 + 48);
  CHECK(parse_npy(Bytes::own(whole)).view.columns == 3);
  for (std::size_t size = 1; size < whole.size(); ++size) check_npy_refused(whole.substr(0, size), {"truncated"});
}

TEST_CASE("what cannot be multiplied is refused by name") {
  check_npy_refused(format_npy_header({.type = "<c32", .shape = {1}}), {"complex"});
  check_npy_refused(format_npy_header({.type = "|O", .shape = {1}}), {"pickled"});
  check_npy_refused(format_npy_header({.type = "<f8", .shape = {1, 2, 3}}), {"3-D", "(1, 2, 3)"});
  check_npy_refused(format_npy_header({.type = "<f8", .shape = {std::size_t{1} << 61, 8}}), {"truncated"});
  check_npy_refused(npy("{'descr': [('a', '<f8')], 'fortran_order': False, 'shape': (1,)}"), {"structured"});
  check_npy_refused(npy("{'descr': '<f8', 'shape': (-1,)}"), {"damaged"});
  check_npy_refused("1,2,3\n4,5,6\n", {"not a .npy file"});
}

TEST_CASE("integers that float64 cannot hold earn a warning") {
  const std::string data = "\1\0\0\0\0\0\x20\0"s + "\0\0\0\0\0\0\x20\0"s;  // 2^53 + 1, 2^53
  test::check_mentions(parse_npy(Bytes::own(format_npy_header({.type = "<i8", .shape = {2}}) + data)).warnings.at(0),
                       {"1 integer "});
}

}  // namespace prorata
