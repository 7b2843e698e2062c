#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace prorata {

// A range of memory with shared ownership, so that a queued message or a running batch keeps it alive.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<void> owner, std::span<std::byte> range) : owner_(std::move(owner)), range_(range) {}

  // Uninitialised and aligned for any element. Large ranges take no memory until they are written.
  static Bytes allocate(std::size_t size);

  // `count` adjacent ranges of `size` bytes. In a large row, each range frees its own pages when it is dropped.
  static std::vector<Bytes> allocate_row(std::size_t count, std::size_t size);

  static Bytes own(std::string text);

  [[nodiscard]] std::byte* data() const { return range_.data(); }
  [[nodiscard]] std::size_t size() const { return range_.size(); }
  [[nodiscard]] bool empty() const { return range_.empty(); }
  [[nodiscard]] std::span<std::byte> span() const { return range_; }
  [[nodiscard]] std::string_view text() const { return {as<char>(), size()}; }
  [[nodiscard]] std::shared_ptr<void> share() const { return {owner_, range_.data()}; }
  [[nodiscard]] Bytes slice(std::size_t offset, std::size_t size) const;

  template <typename T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(range_.data());
  }

 private:
  std::shared_ptr<void> owner_;
  std::span<std::byte> range_;
};

std::uint64_t hash_of(std::span<const std::byte> bytes);  // XXH3
inline std::uint64_t hash_of(std::string_view text) { return hash_of(std::as_bytes(std::span(text))); }

}  // namespace prorata
