#pragma once

#include <optional>

#include "sink/runtime/session.hpp"
#include "wire/manifest.hpp"

namespace prorata {

// The manifest of a stored part, or the evidence of a SUMMA job.
struct HeldObject {
  Stamp id;
  Content content = Content::manifest;
  std::size_t bytes = 0;
  std::optional<std::uint64_t> hash;
  std::vector<std::string> holders;
};

// Fetches `wanted` from any of its holders. If none can deliver, returns nullopt and appends the reasons to `losses`.
Task<std::optional<Bytes>> download(Session& session, const HeldObject& wanted, std::string& losses);

// download() for the manifest of one of the entry's parts. Throws Malformed if the manifest does not suit the entry.
Task<std::optional<Manifest>> download_manifest(Session& session, const Entry& entry, std::size_t part,
                                                std::string& losses);

// Describes `part` as a source that has lost no blocks.
SourcePart whole_source(const Part& part, const Manifest& manifest);

}  // namespace prorata
