#pragma once

#include <algorithm>

#include "base/text.hpp"
#include "sink/catalog/rebalance.hpp"
#include "sink/runtime/status.hpp"
#include "tests/support/lab.hpp"

namespace prorata::test {

// A Lab whose agents have disks and run maintenance, with `a` stored as "A".
class DurableLab : public Lab {
 public:
  explicit DurableLab(std::vector<double> shares = {1, 1, 1, 1, 1}, std::size_t tolerate = 1,
                      std::size_t memory = 64 * mebibyte)
      : Lab(std::move(shares), tolerate, memory) {
    restart_with_maintenance();
    put_a();
  }

  Product fetched() {
    return call(sink, [&](Session& session) { return get(session, *stored); });
  }
  bool has_the_bits() { return std::ranges::equal(bytes_of(fetched().matrix).span(), bytes_of(a).span()); }
  Rebalanced rebalanced() {
    return call(sink, [name = std::string("A")](Session& session) {
      return rebalance(session, name, session.settings().tolerate);
    });
  }
  void remove_a() {
    call(sink, [name = std::string("A")](Session& session) { return remove(session, name); });
  }
  std::string warnings() { return join(call(sink, status).warnings); }
  void reopen() {
    sink = add_sink(1);
    stored = call(sink, [name = std::string("A")](Session& session) { return open(session, name); });
  }
  [[nodiscard]] Stamp revision(std::size_t index = 0) const {
    return agent(index)->store().entries().at({"A", 0}).revision;
  }
  void wipe(std::size_t index) {
    crash(index);
    disks.at(index).files.clear();
    start(index);
  }
  [[nodiscard]] std::string file_of(std::size_t index, std::string_view ending) const {
    const auto& files = disks.at(index).files;
    return std::ranges::find_if(files, [&](const auto& file) { return file.first.ends_with(ending); })->first;
  }
  void set_maintenance(const MaintenanceSettings& changed) {
    maintenance = changed;
    for (const std::size_t index : everyone_but()) reread(index, {});
    run_for(1s);
  }
  [[nodiscard]] Shard& shard_of(std::size_t index) const { return *agent(index)->store().shards().begin()->second; }
  void separate(const std::vector<std::size_t>& side) {
    for (const std::size_t inside : side) {
      for (std::size_t outside = 0; outside < processes(); ++outside) {
        if (std::ranges::count(side, outside) > 0) continue;
        set_blocked(inside, outside, true);
        set_blocked(outside, inside, true);
      }
    }
  }
};

}  // namespace prorata::test
