#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/multiply/collector.hpp"
#include "sink/multiply/stored.hpp"

namespace prorata {

// A stored matrix or its transpose, in use by one call. It follows the matrix into any new layout.
class StoredPart {
 public:
  // Throws InputError if the transpose is wanted and was not stored.
  StoredPart(Session& session, Stored& stored, bool transposed);

  // Fetches the manifest unless it is cached. Call this first.
  Task<void> load();

  // The scaled matrix times `x`, checked. An X that is too large for the holders goes in panels of its columns.
  Task<Product> multiply(const Matrix& x, Arithmetic arithmetic = Arithmetic::native);

  // The scaled matrix itself, checked.
  Task<Product> fetch();

  // A short, wide matrix has no checksums in its manifest, so this fetches it once to compute them.
  Task<void> load_checksums();

  // Some columns of the matrix, one to a row, right in sign and finiteness only.
  Task<Matrix> signs_of_columns(const std::vector<std::size_t>& columns);

  // Loads the matrix's newer layout, and returns whether there was one. Throws NotFound if this version is gone.
  Task<bool> follow();

  [[nodiscard]] const Part& part() const { return stored_.entry.parts.at(index_); }
  [[nodiscard]] const Entry& entry() const { return stored_.entry; }
  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] PartCache& known() const { return *known_; }
  [[nodiscard]] const MatrixMetadata& metadata() const { return known_->manifest.metadata; }
  [[nodiscard]] std::string title() const;
  [[nodiscard]] Holders holders() const { return Holders::called(session_, known_->manifest.layout, part().holders); }
  void note_shares(Report& report) const;

 private:
  // One job on the present layout.
  struct Attempt {
    Outcome outcome = Outcome::checked;
    Product product{};  // if it was checked
    std::string losses{};
    bool lacked_memory = false;
  };

  [[noreturn]] void fail(const std::string& losses) const;
  Task<bool> find_newer_layout();
  Task<void> reconsider_width();
  Task<std::optional<Product>> multiply_at_once(const Matrix& x, Arithmetic arithmetic);  // nullopt if X is too wide
  Task<Attempt> collect(JobPlan plan, Wanted wanted, const Expectation& expectation, PaceHistory& history);
  Task<void> follow_or_fail(const Attempt& failed);

  Session& session_;
  Stored& stored_;
  std::size_t index_;
  PartCache* known_ = nullptr;
};

}  // namespace prorata
