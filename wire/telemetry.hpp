#pragma once

#include <cstdint>
#include <memory>

// Defined in telemetry.proto, whose generated header is slow to compile and so is included only where needed.
namespace prorata::telemetry {

class CallSummary;
class JobRecord;
class Observations;
class Totals;
class Trace;

// Validates a received message, and makes its texts printable. Throws Malformed at an impossible value.
std::shared_ptr<const CallSummary> validated(const CallSummary& summary);
std::shared_ptr<const Observations> validated(Observations observations);

}  // namespace prorata::telemetry

namespace prorata {

enum class Level : std::uint8_t { info = 0, notice = 1, warning = 2 };  // of a log line

}  // namespace prorata
