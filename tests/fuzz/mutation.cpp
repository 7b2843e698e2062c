#include "tests/fuzz/mutation.hpp"

#include <google/protobuf/unknown_field_set.h>

#include <array>
#include <bit>
#include <limits>

#include "base/numbers.hpp"

namespace prorata::fuzz {
namespace {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

std::uint64_t other_integer(std::uint64_t old, Random& random) {
  const std::array near{old, std::uint64_t{0}, old * 2, std::uint64_t{1} << random.below(64)};
  return near.at(random.below(near.size())) + random.below(3) - 1;
}

std::uint64_t other_real(Random& random) {
  constexpr std::array edges{0.0,    -0.0,  -1.0,     1.0,       5e-324,
                             1e-300, 1e-9,  1e9,      1e19,      9e39,
                             9e99,   1e308, infinity, -infinity, std::numeric_limits<double>::quiet_NaN()};
  return std::bit_cast<std::uint64_t>(edges.at(random.below(edges.size())));
}

// Packed numbers, bits or text.
void mutate_bytes(std::string& bytes, Random& random) {
  if (bytes.size() % 8 == 0 && !bytes.empty() && random.chance(0.7)) {
    const auto value = std::bit_cast<std::array<char, 8>>(other_real(random));
    bytes.replace(8 * random.below(bytes.size() / 8), 8, value.data(), 8);
  } else {
    bytes.replace(random.below(bytes.size() + 1), random.below(2), random.below(2),
                  static_cast<char>(random.below(random.chance(0.7) ? 8 : 256)));
  }
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): as deep as the message
std::string mutate_field(const std::string& message, Random& random) {
  UnknownFieldSet fields;
  std::string changed = message;
  if (!fields.ParseFromString(message) || fields.empty()) {
    mutate_bytes(changed, random);
    return changed;
  }
  // In a header the body comes last, and has most of what matters.
  const auto count = static_cast<std::size_t>(fields.field_count());
  const auto index = static_cast<int>(random.chance(0.4) ? count - 1 : random.below(count));
  UnknownField& field = *fields.mutable_field(index);
  const double choice = random.uniform();
  if (choice < 0.03) {
    fields.DeleteSubrange(index, 1);
  } else if (choice < 0.06) {
    fields.AddField(UnknownField(field));
  } else if (choice < 0.1) {
    fields.AddVarint(static_cast<int>(random.between(1, 17)), other_integer(0, random));  // zeros are not written
  } else if (choice < 0.14) {
    fields.AddFixed64(static_cast<int>(random.between(1, 17)), other_real(random));
  } else if (field.type() == UnknownField::TYPE_VARINT) {
    field.set_varint(other_integer(field.varint(), random));
  } else if (field.type() == UnknownField::TYPE_FIXED64) {
    field.set_fixed64(other_real(random));
  } else if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
    field.set_length_delimited(mutate_field(std::string(field.length_delimited()), random));
  }
  return fields.SerializeToString(&changed) ? changed : std::string();
}

}  // namespace prorata::fuzz
