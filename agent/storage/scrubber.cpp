#include "agent/storage/scrubber.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "agent/storage/state_files.hpp"
#include "base/text.hpp"

namespace prorata {
namespace {

// Hashing this much holds up the agent's loop for a fraction of a millisecond.
constexpr std::size_t portion_bytes = 2 * mebibyte;

}  // namespace

void Scrubber::step(std::optional<Duration> period, StateWriter* writer, Instant now, Outbox& outbox) {
  wake_at_ = never;
  if (period && store_.has_matrices()) {
    const auto blocks = now < memory_.due_at(*period) ? std::nullopt : advance(memory_, memory_bytes_per_second, now);
    for (std::size_t i = 0; blocks && i < blocks->positions.count; ++i)
      blocks->shard->verify(blocks->shard->blocks()[blocks->positions.first + i]);
    wake_at_ = memory_.due_at(*period);

    // The agent is woken anyway when the disk has answered.
    if (writer != nullptr && !writer->is_verifying()) {
      const auto files = now < disk_.due_at(*period) ? std::nullopt : advance(disk_, disk_bytes_per_second, now);
      if (files && files->is_first) writer->verify(entry_file(*files->entry), check_of_entry(), outbox);
      if (files && files->shard)
        writer->verify(shard_file(files->part), check_of_blocks(*files->shard, files->positions), outbox);
      wake_at_ = std::min(wake_at_, disk_.due_at(*period));
    }
  }
  report_damage(outbox);
}

// Returns the pass's next portion, or nullopt at its end.
std::optional<Scrubber::Portion> Scrubber::advance(Pass& pass, double bytes_per_second, Instant now) const {
  if (!pass.is_running) pass = {.began = now, .is_running = true};
  const auto found = std::find_if(store_.entries().lower_bound(pass.key), store_.entries().end(),
                                  [](const auto& named) { return !named.second.removed; });
  pass.is_running = found != store_.entries().end();
  if (!pass.is_running) return std::nullopt;
  const Entry& entry = found->second;
  if (found->first != pass.key) pass = {.began = pass.began, .is_running = true, .key = found->first};

  Portion portion{.entry = &entry, .is_first = pass.part == 0 && pass.position == 0};
  if (pass.part < entry.parts.size()) {
    portion.part = entry.parts[pass.part].id;
    portion.shard = store_.shard(portion.part);
  }
  const std::size_t blocks = portion.shard ? portion.shard->blocks().size() : 0;
  const std::size_t block_bytes = portion.shard ? portion.shard->shape().formats().parity.bytes() : 1;
  pass.position = std::min(pass.position, blocks);  // the matrix may have been replaced or laid out anew meanwhile
  portion.positions = {.first = pass.position,
                       .count = std::min(blocks - pass.position, divide_up(portion_bytes, block_bytes))};
  pass.position += portion.positions.count;
  if (pass.position >= blocks) {
    pass.position = 0;
    pass.part = pass.part + 1 < entry.parts.size() ? pass.part + 1 : 0;
    if (pass.part == 0) ++pass.key.second;  // the least key after this one
  }
  const std::size_t bytes = std::max(portion.positions.count * block_bytes, charged_bytes_min);
  pass.resume_at = now + from_seconds(real(bytes) / bytes_per_second);
  return portion;
}

// Logs newly found damage, including any that a repair has found.
void Scrubber::report_damage(Outbox& outbox) const {
  for (const Stamp part : store_.lacking_parts()) {
    const std::shared_ptr<Shard> shard = store_.shard(part);
    const std::size_t count = shard ? shard->take_new_damage() : 0;
    const Entry* entry = count > 0 ? store_.entry_with(part) : nullptr;
    if (entry == nullptr) continue;
    outbox.note(Level::warning, fmt::format("found {} of {} in memory, which must be rebuilt from the other agents'; "
                                            "test this machine's memory",
                                            format_count(count, "damaged block"), quote(entry->name)));
  }
}

}  // namespace prorata
