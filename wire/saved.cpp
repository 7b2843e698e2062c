#include "wire/saved.hpp"

#include <climits>

#include "wire/fields.hpp"

namespace prorata {
namespace {

template <typename Proto>
Proto parse(std::string_view bytes) {
  Proto in;
  require(bytes.size() <= INT_MAX && in.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())), "a whole record");
  return in;
}

}  // namespace

std::string encode(const Entry& entry) {
  proto::Entry out;
  fields::write(entry, &out);
  return out.SerializeAsString();
}

std::string encode(const ShardHead& head) {
  proto::ShardHead out;
  fields::write(head.part, out.mutable_part());
  fields::write(head.shape, out.mutable_shape());
  out.set_manifest(std::string(head.manifest.text()));
  out.mutable_hashes()->Assign(head.hashes.begin(), head.hashes.end());
  return out.SerializeAsString();
}

std::string encode(const Owner& owner) {
  proto::Owner out;
  out.set_cluster(owner.cluster);
  out.set_node(owner.node);
  return out.SerializeAsString();
}

Entry decode_entry(std::string_view bytes) { return fields::read(parse<proto::Entry>(bytes)); }

ShardHead decode_shard_head(std::string_view bytes) {
  const auto in = parse<proto::ShardHead>(bytes);
  ShardHead head{.part = fields::read(in.part()),
                 .shape = fields::read(in.shape()),
                 .manifest = Bytes::own(in.manifest()),
                 .hashes = {in.hashes().begin(), in.hashes().end()}};
  require(head.hashes.size() == head.shape.layout.blocks_of(head.shape.holder).size(), "a hash for each block");
  return head;
}

Owner decode_owner(std::string_view bytes) {
  const auto in = parse<proto::Owner>(bytes);
  return {.cluster = in.cluster(), .node = in.node()};
}

}  // namespace prorata
