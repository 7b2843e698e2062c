#pragma once

#include <functional>

#include "prorata/reports.hpp"
#include "sink/runtime/session.hpp"

// A times X, with both in the sink's memory. These implement the members of Client with the same names.
namespace prorata {

Task<Product> multiply(Session& session, MatrixView a, MatrixView x);

Task<Report> multiply_in_waves(Session& session, MatrixView a, MatrixView x, std::size_t memory,
                               std::function<void(const Tile&)> take);

}  // namespace prorata
