#include "base/bytes.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // picks the vector instructions at run time
#endif

#include <new>

#include "base/invariant.hpp"
#include "base/numbers.hpp"

namespace prorata {
namespace {

constexpr std::size_t huge_page = 2 * mebibyte;
constexpr std::size_t mapped_bytes_min = 2 * huge_page;
constexpr std::align_val_t cache_line{64};

// Mapped directly so that freeing returns it to the system, and in huge pages because faulting in
// small ones costs more than copying into them.
Bytes map_huge_pages(std::size_t size) {
  const std::size_t mapped = size + huge_page;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  std::shared_ptr<void> owner(start, [mapped](void* address) { munmap(address, mapped); });
  std::size_t space = mapped;
  std::align(huge_page, size, start, space);
  madvise(start, size, MADV_HUGEPAGE);
  return {std::move(owner), {static_cast<std::byte*>(start), size}};
}

void discard_whole_pages(void* start, std::size_t size) {
  const auto page = static_cast<std::size_t>(getpagesize());
  if (std::align(page, page, start, size) != nullptr) madvise(start, size - (size % page), MADV_DONTNEED);
}

}  // namespace

std::vector<Bytes> Bytes::allocate_row(std::size_t count, std::size_t size) {
  const Bytes whole = allocate(saturating_product({count, size}));
  std::vector<Bytes> row(count);
  for (std::size_t i = 0; i < count; ++i) {
    row[i] = whole.slice(i * size, size);
    if (whole.size() < mapped_bytes_min) continue;
    row[i].owner_ = {row[i].data(), [whole, size](void* start) { discard_whole_pages(start, size); }};
  }
  return row;
}

Bytes Bytes::allocate(std::size_t size) {
  if (size >= mapped_bytes_min) return map_huge_pages(size);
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
