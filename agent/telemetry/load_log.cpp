#include "agent/telemetry/load_log.hpp"

#include "base/numbers.hpp"
#include "wire/telemetry.pb.h"

namespace prorata {

LoadLog::LoadLog(Instant now) : started_(now), sample_at_(now), totals_(std::make_shared<telemetry::Totals>()) {}

void LoadLog::note_traffic(std::size_t bytes) { totals_->set_bytes(totals_->bytes() + real(bytes)); }

void LoadLog::note_batch(double work, double seconds) {
  totals_->set_work(totals_->work() + work);
  totals_->set_busy_seconds(totals_->busy_seconds() + seconds);
}

void LoadLog::note_product(const telemetry::CallSummary& summary) {
  const telemetry::Stages& stages = summary.stages();
  telemetry::Totals& sum = *totals_;
  sum.set_products(sum.products() + 1);
  sum.set_product_seconds(sum.product_seconds() + summary.seconds());
  sum.set_computing_seconds(sum.computing_seconds() + static_cast<double>(stages.computing()));
  sum.set_transfer_seconds(sum.transfer_seconds() + static_cast<double>(stages.sending()) +
                           static_cast<double>(stages.receiving()));
  sum.set_client_seconds(sum.client_seconds() + static_cast<double>(stages.checking()));
}

void LoadLog::step(std::size_t memory_used, Instant now) {
  totals_->set_memory(real(memory_used));
  if (now < sample_at_) return;
  sample_at_ = now + period;
  totals_->set_uptime(to_seconds(now - started_));
  if (std::ssize(samples_) > length / period) samples_.pop_front();
  samples_.push_back(std::make_shared<const telemetry::Totals>(*totals_));
}

void LoadLog::add_to(telemetry::Observations& observations, bool with_history, Instant now) const {
  if (with_history) {
    for (const auto& sample : samples_) *observations.add_totals() = *sample;
  }
  (*observations.add_totals() = *totals_).set_uptime(to_seconds(now - started_));
}

}  // namespace prorata
