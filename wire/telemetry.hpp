#pragma once

#include <cstdint>
#include <memory>

// telemetry.proto defines these. Its generated header is slow to compile, so only the files that look inside include
// it.
namespace prorata::telemetry {

class JobRecord;
class JobSummary;
class Observations;
class Trace;

// Each takes over what came from the wire, and makes its texts printable. Throws Malformed at an impossible value.
std::shared_ptr<const JobSummary> validated(JobSummary summary);
std::shared_ptr<const Observations> validated(Observations observations);

}  // namespace prorata::telemetry

namespace prorata {

enum class Level : std::uint8_t { info = 0, notice = 1, warning = 2 };  // of a log line

}  // namespace prorata
