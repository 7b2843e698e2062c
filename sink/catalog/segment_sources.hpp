#pragma once

#include <string>
#include <vector>

#include "sink/catalog/catalog.hpp"
#include "wire/manifest.hpp"

namespace prorata {

// A segment's parts as they survive on the agents, from which to make a new layout.
struct SegmentSources {
  std::vector<SourcePart> parts;
  std::vector<MatrixMetadata> metadata;  // by part
};

// Throws ClusterError if too few of the blocks survive.
Task<SegmentSources> load_sources(Session& session, const FoundSegment& found);

// The stripes of a part in which the holder has a block. Empty if it has not answered.
const std::vector<bool>& stripes_of(const Session& session, const FoundSegment& found, const std::string& holder,
                                    std::size_t part);

}  // namespace prorata
