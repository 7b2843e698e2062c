#include "wire/fields.hpp"

#include "base/limits.hpp"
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
  out->set_holders(layout.holders);
  out->mutable_holder_of()->Assign(layout.holder_of.begin(), layout.holder_of.end());
}

Stamp read(const proto::Stamp& in) { return {.time = read_counter(in.time()), .sink = in.author()}; }

ViewId read_view_id(const proto::Stamp& in) { return {.epoch = read_counter(in.time()), .author = in.author()}; }

std::vector<bool> read(const proto::Bits& in) {
  require(in.count() <= limits::blocks && in.packed().size() == divide_up(in.count(), 8),
          "a bit set of its stated size");
  std::vector<bool> bits(in.count());
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = ((in.packed()[i / 8] >> (i % 8)) & 1) != 0;
  return bits;
}

Layout read(const proto::Layout& in) {
  Layout layout{.rows = in.rows(),
                .block_rows = in.block_rows(),
                .code = {.k = in.k(), .r = in.r()},
                .holders = in.holders(),
                .holder_of = {in.holder_of().begin(), in.holder_of().end()}};
  require(layout.is_valid(), "a valid layout");
  return layout;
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

std::string read_text(const std::string& text) {
  constexpr std::size_t bytes_max = 2000;
  return printable(std::string_view(text).substr(0, bytes_max));
}

}  // namespace prorata::fields
