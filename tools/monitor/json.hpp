#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tools/monitor/picture.hpp"

namespace prorata::monitor {

using Json = nlohmann::ordered_json;

Json to_json(const AgentStatus& agent);
Json to_json(const MatrixInfo& matrix);
std::string json_text(const Json& json);  // on one line
std::string json_text(const Picture& picture);

}  // namespace prorata::monitor
