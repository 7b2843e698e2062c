#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "base/random.hpp"
#include "sink/catalog/stored.hpp"

namespace prorata::test {

// A stored matrix to which sinks race to append. Each row says which append it came from, so that an audit can tell
// whether any was lost, doubled, torn or moved. All members throw Violation.
class Ledger {
 public:
  static constexpr const char* name = "ledger";

  explicit Ledger(std::uint64_t seed)
      : random_(seed), storage_(random_.chance(0.5) ? Storage::uint8 : Storage::float64) {}

  Task<void> create(Session& session);
  Task<void> append(Session& session, bool may_fail = true);
  Task<void> audit(Session& session);

  std::size_t appended = 0;
  std::size_t unsure = 0;
  std::size_t merges = 0;  // audits that found fewer segments than appends

 private:
  struct Append {
    Matrix rows;
    std::optional<std::size_t> place{};  // once it was acknowledged there, or seen there
    bool was_refused = false;
  };

  std::size_t new_append(std::size_t rows);
  Task<void> check_products(Session& session, Stored& stored, const Matrix& values);

  Random random_;
  Storage storage_;
  std::vector<Append> appends_;
  std::shared_ptr<Stored> old_handle_;
};

}  // namespace prorata::test
