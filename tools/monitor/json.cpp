#include "tools/monitor/json.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/monitor/headline.hpp"
#include "tools/monitor/short_names.hpp"

namespace prorata::monitor {
namespace {

constexpr std::size_t label_width = 14;

Json to_json(const Point& point) { return {point.round, point.value}; }

Json to_json(const telemetry::OutLink& link) {
  return {{"to", link.to()}, {"round_trip", link.has_round_trip() ? Json(link.round_trip()) : Json()}};
}

Json to_json(const telemetry::BatchRecord& batch) {
  return {{"start", batch.start()},
          {"end", batch.end()},
          {"data_blocks", batch.data_blocks()},
          {"parity_blocks", batch.parity_blocks()},
          {"finished", batch.is_finished()}};
}

Json to_json(const EventPicture& event) {
  return {{"time", event.time},
          {"level", event.level == Level::warning ? "warning" : "notice"},
          {"text", event.sentence()}};
}

template <typename Item, typename Convert>
Json list_of(const std::vector<Item>& items, Convert convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

template <typename Item>
Json list_of(const std::vector<Item>& items) {
  return list_of(items, [](const Item& item) { return to_json(item); });
}

Json agents_json(const std::vector<AgentPicture>& agents) {
  const std::vector<std::string> labels =
      short_names(agents, [](const AgentPicture& agent) { return agent.status.name; }, label_width);
  Json list = Json::array();
  for (const AgentPicture& agent : agents) {
    Json json = monitor::to_json(agent.status);
    json.update({{"label", labels[list.size()]},
                 {"state", name_of(agent.state)},
                 {"work_share", agent.work_share},
                 {"links", list_of(agent.links)}});
    list.push_back(std::move(json));
  }
  return list;
}

// The history is sent with every answer, so its numbers are kept short.
Json rounded(double value) { return value >= 100 ? Json(std::llround(value)) : Json(std::round(value * 1e3) / 1e3); }

// `shape` turns a function of a Load into JSON: its value now, or its values over the history.
Json load_json(std::size_t agents, const auto& shape) {
  Json by_agent = Json::array();
  for (std::size_t agent = 0; agent < agents; ++agent) {
    const auto of_agent = [&](double AgentLoad::* member) {
      return shape([&](const Load& load) {
        const std::optional<AgentLoad>& own = load.agents[agent];
        return own ? rounded((*own).*member) : Json();
      });
    };
    by_agent.push_back({{"utilisation", of_agent(&AgentLoad::utilisation)},
                        {"bytes_per_second", of_agent(&AgentLoad::bytes_per_second)},
                        {"memory", of_agent(&AgentLoad::memory)}});
  }
  return {{"time", shape([](const Load& load) { return Json(load.time); })},
          {"products_per_second", shape([](const Load& load) { return rounded(load.products_per_second); })},
          {"gflops", shape([](const Load& load) { return rounded(load.gflops); })},
          {"agents", by_agent}};
}

Json agreement_json(const AgreementPicture& agreement) {
  const auto curve_json = [](const Curve& curve) {
    return Json{{"agent", curve.agent}, {"points", list_of(curve.points)}};
  };
  return {{"id", agreement.id},
          {"kind", agreement.is_for_job ? "job" : "standing"},
          {"settled", agreement.settled},
          {"age", agreement.age},
          {"rounds", agreement.rounds},
          {"curves", list_of(agreement.curves, curve_json)},
          {"spread", list_of(agreement.spread)}};
}

Json job_json(const JobPicture& job) {
  const auto lane_json = [](const Lane& lane) {
    return Json{{"agent", lane.agent}, {"batches", list_of(lane.batches)}, {"blocks_rebuilt", lane.blocks_rebuilt}};
  };
  return {{"id", job.id},
          {"title", job.title},
          {"client", job.client},
          {"count", job.count},
          {"mean_seconds", job.mean_seconds},
          {"lost", job.lost},
          {"state", name_of(job.state)},
          {"started", job.started},
          {"seconds", job.seconds},
          {"progress", job.progress},
          {"lanes", list_of(job.lanes, lane_json)}};
}

}  // namespace

Json to_json(const AgentStatus& agent) {
  Json json{{"name", agent.name},
            {"address", agent.address},
            {"up", agent.up},
            {"capacity", agent.capacity},
            {"share", agent.share}};
  if (!agent.up) {
    json["trouble"] = agent.trouble;
    return json;
  }
  const BlockTimes& times = agent.block_times;
  json.update({{"backlog", agent.backlog},
               {"jobs", agent.jobs},
               {"memory_used", agent.memory_used},
               {"memory", agent.memory_budget},
               {"threads", agent.threads},
               {"kernel", agent.kernel},
               {"simd", agent.simd},
               {"device", agent.device},
               {"device_name", agent.device_name},
               {"store", prorata::name_of(agent.storing)},
               {"rounds", agent.rounds},
               {"rejected_messages", agent.rejected_messages},
               {"file_differs", agent.file_differs},
               {"block_times",
                {{"count", times.count},
                 {"q1", times.q1},
                 {"median", times.median},
                 {"q3", times.q3},
                 {"max", times.max},
                 {"outliers", times.outliers},
                 {"rows", times.rows},
                 {"batch_rows", times.batch_rows},
                 {"quantiles", times.quantiles}}}});
  return json;
}

Json to_json(const MatrixInfo& matrix) {
  return {{"name", matrix.name},
          {"shape", {matrix.rows, matrix.columns}},
          {"dtype", name_of_dtype(matrix.precision, matrix.is_complex)},
          {"storage", prorata::name_of(matrix.storage)},
          {"sparse", matrix.nonzeros.has_value()},
          {"nonzeros", matrix.nonzeros ? Json(*matrix.nonzeros) : Json()},
          {"bytes", matrix.bytes},
          {"axis", matrix.axis},
          {"segments", matrix.segments},
          {"transpose", matrix.has_transpose},
          {"can_lose", matrix.can_lose},
          {"state", prorata::name_of(matrix.state)},
          {"progress", matrix.is_moving() ? Json(matrix.progress) : Json()},
          {"rebuilt", matrix.rebuilt}};
}

std::string json_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string json_text(const Picture& picture) {
  const Headline headline = headline_of(picture);
  const LoadPicture& load = picture.load;
  return json_text(
      Json{{"cluster", picture.cluster},
           {"time", picture.time},
           {"settled", picture.settled},
           {"headline", headline.text},
           {"health", name_of(headline.health)},
           {"warnings", picture.warnings},
           {"agents", agents_json(picture.agents)},
           {"load", load_json(picture.agents.size(), [&](const auto& value_of) { return value_of(load.now); })},
           {"history",
            load_json(picture.agents.size(), [&](const auto& value_of) { return list_of(load.history, value_of); })},
           {"bottleneck", load.bottleneck.empty() ? Json() : Json(load.bottleneck)},
           {"agreements", list_of(picture.agreements, agreement_json)},
           {"jobs", list_of(picture.jobs, job_json)},
           {"matrices", list_of(picture.matrices, [](const MatrixInfo& matrix) { return to_json(matrix); })},
           {"events", list_of(picture.events)}});
}

}  // namespace prorata::monitor
