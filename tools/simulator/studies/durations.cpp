#include "tools/simulator/studies/durations.hpp"

#include <algorithm>
#include <cmath>

#include "base/limits.hpp"
#include "base/statistics.hpp"
#include "config/units.hpp"

namespace prorata::simulator {
namespace {

using Knots = std::vector<Durations::Knot>;

// A list holds equally spaced quantiles, and a map gives each time under its probability.
Knots read_quantiles(const Value& value, double rows) {
  Knots knots;
  for (const Value& entry : value.children) {
    const Value key = entry.in_place(entry.key);
    const double seconds = read_seconds(entry) / rows;
    const double probability = value.kind == Value::Kind::list
                                   ? real(knots.size()) / real(std::max<std::size_t>(value.children.size() - 1, 1))
                                   : key.read([](const std::string& text) { return parse_ratio(text, 1); });
    if (!knots.empty() && (probability <= knots.back().probability || seconds < knots.back().seconds))
      entry.refuse("the quantiles must rise; put them in order");
    knots.push_back({.probability = probability, .seconds = seconds});
  }
  if (knots.empty() || knots.front().probability != 0 || knots.back().probability != 1)
    value.refuse("the quantiles must run from 0% to 100%; write them like [1ms, 2ms, 9ms] or {0%: 1ms, 100%: 9ms}");
  return knots;
}

// The distribution conditioned on not being a slow outlier.
Knots without_outliers(const Durations& durations) {
  const double fence = durations.at(0.75) + outlier_reach(durations.at(0.25), durations.at(0.75));
  Knots kept;
  for (const Durations::Knot& knot : durations.knots) {
    if (knot.seconds <= fence || kept.empty()) {
      kept.push_back(knot);
      continue;
    }
    const auto [probability, seconds] = kept.back();
    const double part = (fence - seconds) / (knot.seconds - seconds);
    if (part > 0) kept.push_back({.probability = std::lerp(probability, knot.probability, part), .seconds = fence});
    break;
  }
  const double total = kept.back().probability;
  for (Durations::Knot& knot : kept) knot.probability /= total;
  return kept;
}

std::size_t read_rows(const Value& durations) {
  const Value* value = durations.find("rows");
  return value != nullptr ? value->read([](const std::string& text) { return parse_count(text, 1, limits::dimension); })
                          : 1;
}

void read_shift(const Value& durations, std::optional<double> row_seconds, DurationModel& model) {
  const Value* time = durations.find("time");
  if (time == nullptr) {
    if (!row_seconds) durations.refuse("these durations have no 'time'; add one, or give the node a 'capacity'");
    model.least.shift = *row_seconds;
    return;
  }
  const bool is_range = time->kind == Value::Kind::list && time->children.size() == 2;
  const double rows = real(read_rows(durations));
  model.least.shift = read_seconds(is_range ? time->children.front() : *time) / rows;
  if (is_range) model.shift_range = (read_seconds(time->children.back()) / rows) - model.least.shift;
  if (model.shift_range < 0) time->refuse("a range begins with its shorter time; swap them");
}

}  // namespace

double Durations::at(double probability) const {
  if (knots.empty()) return shift - (tail * std::log(1 - probability));
  const auto above = std::ranges::upper_bound(knots.begin() + 1, knots.end() - 1, probability, {}, &Knot::probability);
  const Knot& below = above[-1];
  return std::lerp(below.seconds, above->seconds,
                   (probability - below.probability) / (above->probability - below.probability));
}

double Durations::mean() const {
  double mean = shift + tail;
  for (std::size_t knot = 1; knot < knots.size(); ++knot)
    mean +=
        (knots[knot].probability - knots[knot - 1].probability) * (knots[knot].seconds + knots[knot - 1].seconds) / 2;
  return mean;
}

Durations DurationModel::at(double place_in_range) const {
  Durations durations = least;
  durations.shift += place_in_range * shift_range;
  durations.tail += tail_per_shift * durations.shift;
  return durations;
}

double read_seconds(const Value& value) {
  const double seconds = to_seconds(value.read(parse_duration));
  if (seconds <= 0) value.refuse(value.key + ": this takes a time of a nanosecond or more, such as 2ms");
  return seconds;
}

DurationModel read_durations(const Value& value, std::optional<double> row_seconds) {
  using Words = std::vector<std::string>;
  value.expect_keys(Words{"model", "time", "tail", "quantiles", "outliers", "rows", "drawn"}, "'durations'");
  const std::string kind = value.require("model").choose(Words{"constant", "shifted-exponential", "empirical"});
  const std::size_t rows = read_rows(value);
  DurationModel model;
  if (kind == "constant") {
    value.expect_keys(Words{"model", "time", "rows"}, "constant durations");
    read_shift(value, row_seconds, model);
  } else if (kind == "shifted-exponential") {
    value.expect_keys(Words{"model", "time", "tail", "rows", "drawn"}, "shifted-exponential durations");
    read_shift(value, row_seconds, model);
    if (const Value& tail = value.require("tail"); tail.text().ends_with('%')) {
      model.tail_per_shift = tail.read([](const std::string& text) { return parse_ratio(text, 1000); });
    } else {
      if (tail.scalar.find_first_not_of("0123456789.") == std::string::npos)
        tail.refuse("tail: give it a unit, such as 10% or 2ms");
      model.least.tail = read_seconds(tail) / real(rows);
    }
  } else {
    value.expect_keys(Words{"model", "quantiles", "outliers", "rows", "drawn"}, "empirical durations");
    model.least.knots = read_quantiles(value.require("quantiles"), real(rows));
    const Value* outliers = value.find("outliers");
    if (outliers != nullptr && !outliers->read(parse_flag)) model.least.knots = without_outliers(model.least);
  }
  const Value* drawn = value.find("drawn");
  if (drawn != nullptr ? drawn->choose(Words{"per-job", "per-block"}) == "per-block" : kind == "empirical")
    model.least.rows_per_draw = rows;
  return model;
}

DurationModel read_block_times(const Value& block_times) {
  const Value& quantiles = block_times.require("quantiles");
  if (quantiles.children.empty())
    quantiles.refuse("this agent has computed nothing yet; run a product, and save the status again");
  const std::size_t rows = read_rows(block_times);
  // A draw for each block would average away the scatter that was measured from batch to batch.
  const Value* batch = block_times.find("batch_rows");
  const std::size_t batch_rows =
      batch != nullptr ? batch->read([](const std::string& text) { return parse_count(text, 0, limits::dimension); })
                       : 0;
  return {.least = {.knots = read_quantiles(quantiles, real(rows)), .rows_per_draw = std::max(rows, batch_rows)}};
}

}  // namespace prorata::simulator
