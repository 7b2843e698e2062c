#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "wire/codec.hpp"
#include "wire/prorata.pb.h"

// Conversions of the fields that several protobuf messages share. Each `read` validates, and throws Malformed.
namespace prorata::fields {

void write(const Stamp& stamp, proto::Stamp* out);
void write(const ViewId& id, proto::Stamp* out);
void write(const std::vector<bool>& bits, proto::Bits* out);
void write(const Layout& layout, proto::Layout* out);
void write(Packing packing, proto::Packing* out);
void write(const Entry& entry, proto::Entry* out);
void write(const ShardShape& shape, proto::ShardShape* out);

Stamp read(const proto::Stamp& in);
ViewId read_view_id(const proto::Stamp& in);
std::vector<bool> read(const proto::Bits& in, std::size_t most = limits::blocks);
Layout read(const proto::Layout& in);
Part read(const proto::Part& in);
Packing read(const proto::Packing& in);

// Of a message with the fields `precision` and `packing`.
Packing read_packing(const auto& in) {
  require(in.precision() <= 1, "a known precision");
  return in.has_packing() ? read(in.packing()) : Packing{static_cast<Storage>(in.precision())};
}
Entry read(const proto::Entry& in);
ShardShape read(const proto::ShardShape& in);

std::uint64_t read_counter(std::uint64_t value);  // a counter is incremented, so it must be far from overflow
double read_amount(double value);                 // finite and not negative
std::string read_name(const std::string& text);
std::vector<std::string> read_names(const google::protobuf::RepeatedPtrField<std::string>& in,
                                    std::size_t most = limits::nodes);
std::string read_text(const std::string& text);  // made printable, and cut short

template <typename Enum>
Enum read_enum(std::uint32_t number, Enum last) {
  require(number <= static_cast<std::uint32_t>(last), "a known enumerator");
  return static_cast<Enum>(number);
}

}  // namespace prorata::fields
