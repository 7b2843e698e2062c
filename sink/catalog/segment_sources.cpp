#include "sink/catalog/segment_sources.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/catalog/manifest_download.hpp"

namespace prorata {
namespace {

std::vector<std::string> missing_holders(const Session& session, const FoundSegment& found) {
  std::vector<std::string> names = found.entry.parts.front().holders;
  std::erase_if(names, [&](const std::string& name) { return !stripes_of(session, found, name, 0).empty(); });
  return names.empty() ? std::vector<std::string>{"the damaged files"} : names;
}

SourcePart surviving_source(const Session& session, const FoundSegment& found, std::size_t part,
                            const Manifest& manifest) {
  SourcePart source = whole_source(found.entry.parts[part], manifest);
  const Layout& layout = manifest.layout;
  for (HolderId holder = 0; holder < layout.holders; ++holder) {
    const std::vector<bool>& stripes = stripes_of(session, found, source.holders[holder], part);
    for (const BlockId block : layout.blocks_of(holder))
      source.surviving.held[block] = stripes.size() == layout.stripes() && stripes[layout.stripe_of(block)];
  }
  return source;
}

}  // namespace

Task<SegmentSources> load_sources(Session& session, const FoundSegment& found) {
  SegmentSources sources;
  for (std::size_t part = 0; part < found.entry.parts.size(); ++part) {
    std::string losses;
    std::optional<Manifest> manifest;
    if (found.can_lose >= 0) manifest = co_await download_manifest(session, found.entry, part, losses);
    if (manifest) sources.parts.push_back(surviving_source(session, found, part, *manifest));
    if (!manifest || sources.parts.back().surviving.can_lose() < 0) {
      throw ClusterError(
          fmt::format("{} has lost too many of its holders to be rebuilt; bring back the blocks of {}, or put it again",
                      quote(found.entry.name), join(missing_holders(session, found))));
    }
    sources.metadata.push_back(std::move(manifest->metadata));
  }
  co_return sources;
}

const std::vector<bool>& stripes_of(const Session& session, const FoundSegment& found, const std::string& holder,
                                    std::size_t part) {
  static const std::vector<bool> none;
  const auto held = found.stripes.find(session.find(holder).value_or(NodeId(UINT32_MAX)));
  return held == found.stripes.end() ? none : held->second.at(part);
}

}  // namespace prorata
