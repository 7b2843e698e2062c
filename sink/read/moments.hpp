#pragma once

#include "sink/catalog/stored.hpp"

namespace prorata {

// The operation behind Client::column_moments().
Task<ColumnMoments> column_moments(Session& session, Stored& stored, bool of_transpose);

}  // namespace prorata
