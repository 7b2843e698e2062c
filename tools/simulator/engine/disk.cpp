#include "tools/simulator/engine/disk.hpp"

#include <algorithm>

namespace prorata::sim {

namespace {

SavedFile saved_file(const std::string& name, const std::string& text) {
  const auto read = [bytes = std::as_bytes(std::span(text))](std::size_t offset, std::span<std::byte> into) {
    if (offset + into.size() > bytes.size()) return false;
    std::ranges::copy(bytes.subspan(offset, into.size()), into.begin());
    return true;
  };
  return {.name = name, .size = text.size(), .read = read};
}

}  // namespace

Restored Disk::load() const {
  std::vector<SavedFile> saved;
  saved.reserve(files.size());
  for (const auto& [name, text] : files) saved.push_back(saved_file(name, text));
  return restore(saved);
}

std::optional<std::string> Disk::carry_out(const DiskOrder& order) {
  if (order.kind == DiskOrder::Kind::verify) {
    if (!files.contains(order.file)) return order.file + " is missing";
    return order.check(saved_file(order.file, files.at(order.file)));
  }
  if (is_read_only) return order.file + ": Read-only file system";
  if (order.kind == DiskOrder::Kind::remove) {
    files.erase(order.file);
  } else if (order.kind == DiskOrder::Kind::rename) {
    files[order.file] = files.at(order.from);
    files.erase(order.from);
  } else if (is_full) {
    return order.file + ": No space left on device";
  } else {
    std::string& text = files[order.file];
    text.clear();
    for (const Bytes& bytes : order.contents()) text += bytes.text();
  }
  return std::nullopt;
}

void Disk::interrupt(const DiskOrder& order, Random& random) {
  if (random.chance(0.4) || carry_out(order)) return;
  if (order.kind == DiskOrder::Kind::write && random.chance(0.6)) damage(order.file, random);
}

void Disk::damage(const std::string& file, Random& random) {
  std::string& text = files.at(file);
  if (text.empty()) return;
  const std::size_t at = random.below(text.size());
  if (random.chance(0.5)) {
    text.resize(at);
  } else {
    text[at] = static_cast<char>(text[at] ^ (1 << random.below(8)));
  }
}

}  // namespace prorata::sim
