#pragma once

#include <memory>

#include "sink/catalog/stored.hpp"

namespace prorata {

// Adds the pieces, as one segment, at the present end of the version that `stored` belongs to. Returns a handle on all
// rows up to the new ones. `length` is as in PutOptions.
Task<std::shared_ptr<Stored>> append(Session& session, Stored& stored, NextPiece next, std::size_t length = 0);

}  // namespace prorata
