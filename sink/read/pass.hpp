#pragma once

#include <algorithm>
#include <memory>

#include "sink/read/fragment_reader.hpp"
#include "sink/read/rows.hpp"
#include "sink/runtime/report.hpp"

namespace prorata {

inline constexpr double rebuilt_noise_max = 128;  // in eps, of a scaled row

// The place of `index` among the indices of ascending ranges, given how many come before each.
class Places {
 public:
  explicit Places(std::span<const RowRange> ranges) : ranges_(ranges) {
    for (std::size_t before = 0; const RowRange range : ranges)
      before_.push_back(std::exchange(before, before + range.count));
  }

  [[nodiscard]] std::optional<std::size_t> of(std::size_t index) const {
    const auto at =
        static_cast<std::size_t>(std::ranges::upper_bound(ranges_, index, {}, &RowRange::end) - ranges_.begin());
    if (at == ranges_.size() || index < ranges_[at].first) return std::nullopt;
    return before_[at] + (index - ranges_[at].first);
  }

 private:
  std::span<const RowRange> ranges_;
  std::vector<std::size_t> before_;
};

// One reading of some entries of a part, from start to end. If that is all of them, it also checks them.
class Pass {
 public:
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  virtual ~Pass() = default;

  // Returns false if too many blocks are lost. Without `take`, it only checks.
  virtual Task<bool> run(FragmentReader& reader, const TakeRows* take) = 0;
  [[nodiscard]] virtual bool has_passed() const = 0;
  // After a pass that has passed: gives the part's cache the checksums, if it has only their sketch.
  virtual void keep_checksums() = 0;

  Report report;
  std::size_t overflowed = 0;

 protected:
  Pass(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns)
      : report(empty_report(part.session())), part_(part), rows_(rows), columns_(columns), column_places_(columns) {}

  [[nodiscard]] bool is_whole() const {
    return count_in(rows_) == part_.rows() && count_in(columns_) == part_.metadata().columns;
  }

  StoredPart& part_;
  std::span<const RowRange> rows_;
  std::span<const RowRange> columns_;
  Places column_places_;
};

std::unique_ptr<Pass> dense_pass(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns);
std::unique_ptr<Pass> sparse_pass(StoredPart& part, std::span<const RowRange> rows, std::span<const RowRange> columns);

}  // namespace prorata
