#include "base/mappings.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <new>
#include <utility>

namespace prorata {
namespace {

constexpr std::size_t huge_page = 2 * mebibyte;

class Mapping {
 public:
  explicit Mapping(std::size_t capacity)
      : capacity_(capacity),
        address_(mmap(nullptr, capacity + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        start_(address_) {
    if (address_ == MAP_FAILED) throw std::bad_alloc();
    std::size_t space = capacity + huge_page;
    std::align(huge_page, capacity, start_, space);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(address_, capacity_ + huge_page); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool suits(std::size_t size) const { return size <= capacity_ && 3 * size >= 2 * size_; }

  // Returns the first `size` bytes, and frees the pages beyond them.
  std::span<std::byte> resize(std::size_t size) {
    const std::span all(static_cast<std::byte*>(start_), capacity_);
    const std::size_t in_huge_pages = size - (size % huge_page);
    if (size < size_) discard_whole_pages(all.subspan(size).data(), capacity_ - size);
    madvise(start_, in_huge_pages, MADV_HUGEPAGE);
    madvise(all.subspan(in_huge_pages).data(), capacity_ - in_huge_pages, MADV_NOHUGEPAGE);
    size_ = size;
    return all.first(size);
  }

 private:
  std::size_t capacity_;
  void* address_;
  void* start_;
  std::size_t size_ = 0;
};

// A list, so that splicing moves a Mapping and no mmap() or munmap() happens under the lock of Spares.
using Mappings = std::list<Mapping>;

// The cache of freed mappings. It only tries its lock: after a fork(), the holder may be a thread that is gone.
class Spares {
 public:
  // Returns the spare closest to `size`. If none can be reused, unmaps `size` bytes of spares and returns nothing.
  Mappings take(std::size_t size, bool may_reuse) {
    Mappings taken;
    Mappings dropped;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return taken;
    const auto misfit = [&](const Mapping& spare) {
      return spare.suits(size) ? std::max(spare.size(), size) - std::min(spare.size(), size) : SIZE_MAX;
    };
    const auto best = std::ranges::min_element(spares_, {}, misfit);
    if (may_reuse && best != spares_.end() && best->suits(size)) {
      move(best, taken);
    } else {
      shrink_to(minus_or_zero(bytes_, size), dropped);
    }
    return taken;
  }

  void give(Mappings freed) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || freed.front().size() > limit_) return;
    bytes_ += freed.front().size();
    spares_.splice(spares_.end(), freed);
    shrink_to(limit_, freed);
  }

  void set_limit(std::size_t bytes) {
    Mappings dropped;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    limit_ = bytes;
    shrink_to(limit_, dropped);
  }

 private:
  void move(Mappings::iterator spare, Mappings& to) {
    bytes_ -= spare->size();
    to.splice(to.end(), spares_, spare);
  }

  void shrink_to(std::size_t bytes, Mappings& dropped) {
    while (bytes_ > bytes) move(spares_.begin(), dropped);
  }

  std::mutex mutex_;
  Mappings spares_;  // oldest first
  std::size_t bytes_ = 0;
  std::size_t limit_ = 0;
};

// Never destroyed, since a buffer may be freed after the statics are gone.
Spares& spares() {
  static Spares& instance = *std::make_unique<Spares>().release();
  return instance;
}

struct Loan {
  Loan(std::size_t size, bool may_reuse) : mapping(spares().take(size, may_reuse)) {
    // A mapping that may become a spare reserves 1.5 * size, because shares vary and a later job may need more.
    if (mapping.empty()) mapping.emplace_back(size + (size <= spare_bytes_max ? size / 2 : 0));
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { spares().give(std::move(mapping)); }

  Mappings mapping;
};

Bytes borrow(std::size_t size, bool may_reuse) {
  if (size > SIZE_MAX - huge_page) throw std::bad_alloc();
  auto loan = std::make_shared<Loan>(size, may_reuse);
  const std::span<std::byte> range = loan->mapping.front().resize(size);
  return {std::move(loan), range};
}

}  // namespace

Bytes map_fresh(std::size_t size) { return borrow(size, false); }

Bytes map_or_reuse(std::size_t size) { return borrow(size, true); }

void keep_spare_mappings(std::size_t bytes) { spares().set_limit(std::min(bytes, spare_bytes_max)); }

void prefer_huge_pages(void* start, std::size_t size) {
  if (std::align(huge_page, huge_page, start, size) != nullptr)
    madvise(start, size - (size % huge_page), MADV_HUGEPAGE);
}

void discard_whole_pages(void* start, std::size_t size) {
  const auto page = static_cast<std::size_t>(getpagesize());
  if (std::align(page, page, start, size) != nullptr) madvise(start, size - (size % page), MADV_DONTNEED);
}

}  // namespace prorata
