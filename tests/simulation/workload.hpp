#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/random.hpp"
#include "compute/sparse/compressed.hpp"
#include "sink/multiply/stored.hpp"

namespace prorata::test {

// Right products, by the kind of block ("sparse", or a storage type) and by whether they were with the transpose.
using KindCounts = std::map<std::pair<std::string, bool>, std::size_t>;

// The operations that simulated sinks run. Each checks what it gets against plain loops, and throws Violation.
class Workload {
 public:
  explicit Workload(std::uint64_t seed) : random_(seed) {}

  Task<void> one_shot(Session& session);
  Task<void> put(Session& session, std::string name) { return put(session, std::move(name), new_matrix()); }
  Task<void> put(Session& session, std::string name, std::size_t rows);
  [[nodiscard]] std::set<std::size_t> matrices() const;  // all that new_matrix has made
  std::size_t new_matrix();                              // returns its number of rows, which identifies it
  Task<void> use(Session& session, std::string name);    // a few products, or a get

  // put_partner stores a right operand for `name`; multiply_by_partner checks their product among the agents.
  Task<void> put_partner(Session& session, std::string name);
  Task<void> multiply_by_partner(Session& session, std::string name);

  static Task<void> remove_all(Session& session);

  // Any operation, on names that other sinks use too. It may fail.
  Task<void> anything(Session& session);

  std::set<std::string> liars;
  std::size_t products = 0;
  KindCounts products_by_kind;
  std::size_t stored_products = 0;
  std::size_t drains = 0;
  std::size_t errors = 0;
  std::size_t liars_caught = 0;
  std::size_t rows_rebuilt = 0;

 private:
  Matrix operand(Storage storage, Precision precision, std::size_t rows, std::size_t columns, double decades = 8);
  void inspect(const Session& session, const Report& report, double error);
  void count_kind(const MatrixView& held, bool is_transposed);
  void inspect_copy(const Product& product, const Matrix& original, const Entry& entry);
  [[nodiscard]] MatrixView as_put(std::size_t rows) const;
  Task<void> read_some(Session& session, Stored& stored);
  Task<void> pick_one(Session& session);

  Random random_;
  std::map<std::size_t, Matrix> put_by_rows_;  // every matrix has its own number of rows
  std::map<std::size_t, Storage> storage_by_rows_;
  std::map<std::size_t, HeldView> sparse_by_rows_;  // of those that are put sparse
  std::map<std::size_t, Matrix> partners_;          // by the rows of the left operand
  std::size_t results_ = 0;
};

}  // namespace prorata::test
