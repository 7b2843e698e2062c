#pragma once

#include "sink/catalog/catalog.hpp"
#include "sink/multiply/one_shot.hpp"
#include "sink/multiply/stored.hpp"
#include "sink/read/get.hpp"
#include "sink/store/put.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/stage.hpp"

namespace prorata::test {

// A running simulated cluster, with operands `a` and `x` whose product takes it one second.
class Lab : public Stage {
 public:
  static constexpr std::size_t rows = 1536;
  static constexpr std::size_t depth = 4;

  explicit Lab(std::vector<double> shares = {1, 1, 1, 1, 2, 2, 4, 4}, std::size_t tolerate = 1,
               std::size_t memory = 64 * mebibyte)
      : Stage(speeds_for(std::move(shares))), sink(add_sink(tolerate)) {
    network.delay = 200us;
    for (sim::Machine& machine : machines) machine.memory = memory;
    up();
  }

  Product one_shot() {
    return checked(call(sink, [&](Session& session) { return multiply(session, a.view(), x.view()); }));
  }
  void put_a() {
    stored = call(sink, [&](Session& session) { return put(session, "A", a.view(), {}); });
  }
  Product stored_product() {
    return checked(call(sink, [&](Session& session) { return multiply(session, *stored, x.view()); }));
  }
  void begin_stored_product() {
    submit(sink, [this](Session& session) { return keep(multiply(session, *stored, x.view()), begun_); });
  }
  double stored_seconds() {
    const Duration started = now();
    stored_product();
    return to_seconds(now() - started);
  }
  [[nodiscard]] std::size_t memory_used() const {
    std::size_t bytes = 0;
    for (std::size_t index = 0; index < agents(); ++index)
      bytes += agent(index) != nullptr ? agent(index)->status().memory_used : 0;
    return bytes;
  }
  void restart_with_maintenance(Duration repair_after = 2s) {
    maintenance = {.tolerate = 0, .repair_after = repair_after, .rebalance_after = 10s};
    for (const std::size_t index : everyone_but()) disks[index] = {};
    up();
  }
  MatrixInfo listed() { return call(sink, list).at(0); }
  bool comes_to_lose(int agents, Duration limit) {
    for (const Duration end = now() + limit; now() < end; run_for(200ms)) {
      if (listed().can_lose == agents && !listed().is_moving()) return true;
    }
    return false;
  }
  void make_liar(std::size_t liar) {
    on_batch = [liar](std::size_t index, const Batch& batch) {
      if (index == liar) set_element(batch.result, 0, 0, 5);
    };
  }

  Random random{1};
  Matrix a = random_matrix(random, Precision::float64, rows, depth);
  Matrix x = random_matrix(random, Precision::float64, depth, 1);
  std::size_t sink;
  std::shared_ptr<Stored> stored;

 private:
  static std::vector<double> speeds_for(std::vector<double> shares) {
    const double total = std::reduce(shares.begin(), shares.end());
    for (double& share : shares) share *= work_of(rows, depth, 1) / total;
    return shares;
  }

  [[nodiscard]] Product checked(Product product) const {
    CHECK(scaled_error(product.matrix, a.view(), x.view()) <= 256);
    return product;
  }

  std::optional<Product> begun_;
};

}  // namespace prorata::test
