#include "wire/fields.hpp"

#include <utility>

#include "base/text.hpp"

namespace prorata::fields {

void write(const Stamp& stamp, proto::Stamp* out) {
  out->set_time(stamp.time);
  out->set_author(stamp.sink);
}

void write(const ViewId& id, proto::Stamp* out) { write(Stamp{.time = id.epoch, .sink = id.author}, out); }

void write(const std::vector<bool>& bits, proto::Bits* out) {
  std::string packed(divide_up(bits.size(), 8), '\0');
  for (std::size_t i = 0; i < bits.size(); ++i) {
    if (bits[i]) packed[i / 8] = static_cast<char>(packed[i / 8] | (1 << (i % 8)));
  }
  out->set_count(bits.size());
  out->set_packed(std::move(packed));
}

void write(const Layout& layout, proto::Layout* out) {
  out->set_rows(layout.rows);
  out->set_block_rows(layout.block_rows);
  out->set_k(layout.code.k);
  out->set_r(layout.code.r);
  out->set_is_integer(layout.code.is_integer);
  out->set_holders(layout.holders);
  out->mutable_holder_of()->Assign(layout.holder_of.begin(), layout.holder_of.end());
  out->set_sparse_bytes(layout.sparse_bytes);
  for (std::size_t first = 0; const std::size_t end : layout.row_ends)
    out->add_heights(static_cast<std::uint32_t>(end - std::exchange(first, end)));
}

void write(Packing packing, proto::Packing* out) {
  out->set_storage(static_cast<std::uint32_t>(packing.storage));
  out->set_shift(static_cast<std::uint32_t>(packing.shift));
}

void write(const Entry& entry, proto::Entry* out) {
  write(Packing{entry.storage}, out->mutable_packing());
  out->set_name(entry.name);
  write(entry.version, out->mutable_version());
  out->set_precision(static_cast<std::uint32_t>(entry.precision));
  out->set_rows(entry.rows);
  out->set_columns(entry.columns);
  out->set_removed(entry.removed);
  out->set_has_transpose(entry.has_transpose);
  write(entry.revision, out->mutable_revision());
  out->set_tolerate(entry.tolerate);
  out->set_was_rebuilt(entry.was_rebuilt);
  out->set_is_by_columns(entry.orientation.is_by_columns);
  out->set_is_complex(entry.orientation.is_complex);
  out->set_first_row(entry.first_row);
  out->set_author(entry.author);
  if (entry.sparse_entries) out->set_sparse_entries(*entry.sparse_entries);
  for (const auto& [node, factor] : entry.link_discounts) {
    proto::LinkDiscount* discount = out->add_link_discounts();
    discount->set_node(node);
    discount->set_factor(factor);
  }
  out->mutable_voters()->Assign(entry.voters.begin(), entry.voters.end());
  out->mutable_electors()->Assign(entry.electors.begin(), entry.electors.end());
  for (const Part& part : entry.parts) {
    proto::Part* added = out->add_parts();
    write(part.id, added->mutable_id());
    added->set_manifest_bytes(part.manifest_bytes);
    added->set_manifest_hash(part.manifest_hash);
    added->set_k(part.code.k);
    added->set_r(part.code.r);
    added->set_is_integer(part.code.is_integer);
    added->set_bytes(part.bytes);
    added->mutable_manifest_holders()->Assign(part.manifest_holders.begin(), part.manifest_holders.end());
    added->mutable_holders()->Assign(part.holders.begin(), part.holders.end());
    added->mutable_shares()->Assign(part.shares.begin(), part.shares.end());
  }
}

void write(const ShardShape& shape, proto::ShardShape* out) {
  write(shape.layout, out->mutable_layout());
  out->set_holder(shape.holder);
  out->set_precision(static_cast<std::uint32_t>(shape.precision));
  out->set_depth(shape.depth);
  write(shape.packing, out->mutable_packing());
}

Stamp read(const proto::Stamp& in) { return {.time = read_counter(in.time()), .sink = in.author()}; }

ViewId read_view_id(const proto::Stamp& in) { return {.epoch = read_counter(in.time()), .author = in.author()}; }

std::vector<bool> read(const proto::Bits& in, std::size_t most) {
  require(in.count() <= most && in.packed().size() == divide_up(in.count(), 8), "a bit set of its stated size");
  std::vector<bool> bits(in.count());
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = ((in.packed()[i / 8] >> (i % 8)) & 1) != 0;
  return bits;
}

Layout read(const proto::Layout& in) {
  Layout layout{.rows = in.rows(),
                .block_rows = in.block_rows(),
                .code = {.k = in.k(), .r = in.r(), .is_integer = in.is_integer()},
                .holders = in.holders(),
                .holder_of = {in.holder_of().begin(), in.holder_of().end()},
                .sparse_bytes = in.sparse_bytes()};
  for (std::size_t end = 0; const std::uint32_t height : in.heights()) layout.row_ends.push_back(end += height);
  require(layout.is_valid(), "a valid layout");
  return layout;
}

Part read(const proto::Part& in) {
  require(in.k() >= 1 && in.k() <= Code::data_max && in.r() <= Code::parity_max, "a known code");
  require(in.manifest_bytes() > 0 && in.manifest_bytes() <= limits::dimension, "a manifest of a possible size");
  require(in.shares_size() == in.holders_size(), "a share for each holder");
  for (const double share : in.shares()) read_amount(share);
  return {.id = read(in.id()),
          .manifest_bytes = in.manifest_bytes(),
          .manifest_hash = in.manifest_hash(),
          .code = {.k = in.k(), .r = in.r(), .is_integer = in.is_integer()},
          .holders = read_names(in.holders()),
          .shares = {in.shares().begin(), in.shares().end()},
          .bytes = in.bytes(),
          .manifest_holders = read_names(in.manifest_holders())};
}

Packing read(const proto::Packing& in) {
  const Storage storage = read_enum(in.storage(), Storage::uint8);
  require(in.shift() <= (size_of(storage) <= 2 ? Packing::shift_max : 0), "a shift that suits the storage");
  return {.storage = storage, .shift = static_cast<int>(in.shift())};
}

Entry read(const proto::Entry& in) {
  require(in.rows() <= limits::dimension && in.columns() <= limits::dimension, "a shape within the limit");
  const int parts_if_any = in.has_transpose() ? 2 : 1;
  const bool has_none = in.removed() || in.rows() == 0 || in.columns() == 0;
  require(in.parts_size() == (has_none ? 0 : parts_if_any), "the parts that the entry calls for");
  require(
      in.first_row() <= limits::dimension - in.rows() && (!has_none || (in.first_row() == 0 && in.electors().empty())),
      "a possible segment");
  require(!in.is_complex() || in.columns() % 2 == 0, "two parts for each complex number");
  require(in.tolerate() <= Code::parity_max, "a possible tolerance");
  Entry entry{.name = read_name(in.name()),
              .version = read(in.version()),
              .precision = read_enum(in.precision(), Precision::float32),
              .rows = in.rows(),
              .columns = in.columns(),
              .removed = in.removed(),
              .parts = {},
              .has_transpose = in.has_transpose(),
              .revision = read(in.revision()),
              .tolerate = in.tolerate(),
              .was_rebuilt = in.was_rebuilt(),
              .storage = read_packing(in).storage,
              .orientation = {in.is_by_columns(), in.is_complex()},
              .first_row = in.first_row(),
              .voters = read_names(in.voters()),
              .electors = read_names(in.electors()),
              .author = read_text(in.author())};
  if (in.has_sparse_entries()) entry.sparse_entries = read_counter(in.sparse_entries());
  require(std::cmp_less_equal(in.link_discounts_size(), limits::nodes), "few discounts");
  for (const proto::LinkDiscount& discount : in.link_discounts()) {
    require(discount.factor() >= Entry::link_discount_min && discount.factor() <= 1, "a possible discount");
    entry.link_discounts[read_name(discount.node())] = discount.factor();
  }
  for (const proto::Part& part : in.parts()) entry.parts.push_back(read(part));
  return entry;
}

ShardShape read(const proto::ShardShape& in) {
  require(in.holder() < in.layout().holders(), "one of the layout's holders");
  require(in.depth() >= 1 && in.depth() <= limits::dimension, "a depth within the limit");
  return {.layout = read(in.layout()),
          .holder = HolderId(in.holder()),
          .precision = read_enum(in.precision(), Precision::float32),
          .depth = in.depth(),
          .packing = read_packing(in)};
}

std::uint64_t read_counter(std::uint64_t value) {
  require(value < std::uint64_t{1} << 62, "a counter that is not from the far future");
  return value;
}

double read_amount(double value) {
  require(value >= 0 && value < 1e100, "a finite amount that is not negative");
  return value;
}

std::string read_name(const std::string& text) {
  require(is_valid_name(text), "a valid name");
  return text;
}

std::vector<std::string> read_names(const google::protobuf::RepeatedPtrField<std::string>& in, std::size_t most) {
  require(std::cmp_less_equal(in.size(), most), "no more names than there can be");
  std::vector<std::string> names;
  for (const std::string& name : in) names.push_back(read_name(name));
  return names;
}

std::string read_text(const std::string& text) {
  constexpr std::size_t bytes_max = 2000;
  return printable(std::string_view(text).substr(0, bytes_max));
}

}  // namespace prorata::fields
