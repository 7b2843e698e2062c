#pragma once

#include <optional>

#include "sink/session.hpp"
#include "wire/manifest.hpp"

namespace prorata {

// Fetches a part's manifest from whichever of its holders can give it. If none can, `losses` says why.
Task<std::optional<Manifest>> download_manifest(Session& session, const Part& part, std::string& losses);

}  // namespace prorata
