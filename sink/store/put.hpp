#pragma once

#include <memory>
#include <string>

#include "sink/store/upload.hpp"

namespace prorata {

// The operations behind Client::put_as() and Client::put_pieces().
Task<std::shared_ptr<Stored>> put(Session& session, std::string name, MatrixView a, PutOptions options);
Task<std::shared_ptr<Stored>> put(Session& session, std::string name, NextPiece next, PutOptions options);

// The entry for a new version of `name` that begins with `first`, without its rows, parts and version.
Entry new_entry(const Session& session, std::string name, const MatrixView& first, const PutOptions& options);
// The Commit of a put.
Commit as_new_version(Session& session);

}  // namespace prorata
