#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "agent/storage/state_writer.hpp"
#include "agent/storage/store.hpp"

namespace prorata {

// Verifies an agent's stored blocks and state files in the background, so that damage is mended before it meets a
// second fault. A block that has gone bad in memory stops serving, and a repair rebuilds it from the other agents'. A
// file that has gone bad is written again from memory.
//
// A pass over the memory and one over the disk each go through the catalog in the order of the names, a few blocks at a
// time, and rest in between so as to keep to their speeds.
class Scrubber {
 public:
  static constexpr double memory_bytes_per_second = 16e6;  // about 0.2% of a core
  static constexpr double disk_bytes_per_second = 4e6;
  // A smaller portion counts as this much, so that many small matrices cost no more than a large one. A seek takes a
  // spinning disk about as long as reading this many bytes, and each portion wakes the agent.
  static constexpr std::size_t charged_bytes_min = mebibyte;

  Scrubber(const Store& store, Instant now) : store_(store), memory_{.began = now}, disk_{.began = now} {}

  // `period` is the least time between the starts of two passes, or none for no passes. `writer` may be null.
  void step(std::optional<Duration> period, StateWriter* writer, Instant now, Outbox& outbox);

  [[nodiscard]] Instant wake_at() const { return wake_at_; }

 private:
  struct Pass {
    Instant began;
    Instant resume_at{};
    bool is_running = false;
    Store::Key key{};  // of the entry that it has reached
    std::size_t part = 0;
    std::size_t position = 0;  // among the shard's blocks

    [[nodiscard]] Instant due_at(Duration period) const { return is_running ? resume_at : began + period; }
  };

  // The next things to verify: an entry, and some blocks of one of its parts if this agent holds any.
  struct Portion {
    const Entry* entry = nullptr;
    bool is_first = false;  // whether this is the entry's first portion
    Stamp part{};
    std::shared_ptr<Shard> shard{};
    RowRange positions{};
  };

  [[nodiscard]] std::optional<Portion> advance(Pass& pass, double bytes_per_second, Instant now) const;
  void report_damage(Outbox& outbox) const;

  const Store& store_;
  Pass memory_;
  Pass disk_;
  Instant wake_at_ = never;
};

}  // namespace prorata
