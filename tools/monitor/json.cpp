#include "tools/monitor/json.hpp"

#include <nlohmann/json.hpp>

namespace prorata::monitor {
namespace {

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

Json agent_json(const AgentPicture& agent) {
  Json json = monitor::to_json(agent.status);
  json.update({{"state", name_of(agent.state)}, {"work_share", agent.work_share}, {"links", list_of(agent.links)}});
  return json;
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
  return json_text(
      Json{{"cluster", picture.cluster},
           {"time", picture.time},
           {"settled", picture.settled},
           {"headline", picture.headline()},
           {"warnings", picture.warnings},
           {"agents", list_of(picture.agents, agent_json)},
           {"agreements", list_of(picture.agreements, agreement_json)},
           {"jobs", list_of(picture.jobs, job_json)},
           {"matrices", list_of(picture.matrices, [](const MatrixInfo& matrix) { return to_json(matrix); })},
           {"events", list_of(picture.events)}});
}

}  // namespace prorata::monitor
