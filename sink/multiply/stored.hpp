#pragma once

#include <cstdint>

#include "sink/catalog/stored.hpp"

namespace prorata {

enum class Form : std::uint8_t { plain, transposed, adjoint };  // the adjoint is the conjugate transpose

// A stored matrix, in one of its forms, times `x`. If the product adds up the rows that the agents hold, `only` may
// restrict it to some of those, and `x` then has just their rows.
Task<Product> multiply(Session& session, Stored& stored, MatrixView x, Form form = Form::plain,
                       std::optional<RowRange> only = {});

}  // namespace prorata
