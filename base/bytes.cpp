#include "base/bytes.hpp"

#include <xxhash.h>

#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // picks the vector instructions at run time
#endif

#include <new>

#include "base/invariant.hpp"
#include "base/mappings.hpp"
#include "base/numbers.hpp"

namespace prorata {
namespace {

constexpr std::align_val_t cache_line{64};

}  // namespace

std::vector<Bytes> Bytes::allocate_row(std::size_t count, std::size_t size) {
  const std::size_t total = saturating_product({count, size});
  const Bytes whole = total >= mapped_bytes_min ? map_fresh(total) : allocate(total);
  std::vector<Bytes> row(count);
  for (std::size_t i = 0; i < count; ++i) {
    row[i] = whole.slice(i * size, size);
    if (whole.size() < mapped_bytes_min) continue;
    row[i].owner_ = {row[i].data(), [whole, size](void* start) { discard_whole_pages(start, size); }};
  }
  return row;
}

Bytes Bytes::allocate(std::size_t size) {
  if (size >= mapped_bytes_min) return map_or_reuse(size);
  void* start = operator new(size, cache_line);
  return {std::shared_ptr<void>(start, [](void* address) { operator delete(address, cache_line); }),
          {static_cast<std::byte*>(start), size}};
}

Bytes Bytes::own(std::string text) {
  auto owner = std::make_shared<std::string>(std::move(text));
  const std::span<std::byte> range = std::as_writable_bytes(std::span(*owner));
  return {std::move(owner), range};
}

Bytes Bytes::slice(std::size_t offset, std::size_t size) const {
  invariant(offset <= range_.size() && size <= range_.size() - offset);
  return {owner_, range_.subspan(offset, size)};
}

std::uint64_t hash_of(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace prorata
