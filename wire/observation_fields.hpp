#pragma once

#include "wire/fields.hpp"

// The same conversions for what monitors ask about.
namespace prorata::fields {

void write(const BlockTimes& times, proto::BlockTimes* out);
void write(const JobSummary& ending, proto::JobSummary* out);
void write(const Observations& observations, proto::Inspection* out);

BlockTimes read(const proto::BlockTimes& in);
JobSummary read(const proto::JobSummary& in);
Observations read_observations(const proto::Inspection& in);

}  // namespace prorata::fields
