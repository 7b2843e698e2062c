#pragma once

#include "sink/catalog/stored_part.hpp"

// One stored part times X. Both functions may throw StartOver.
namespace prorata {

// The scaled part times a scaled `x`, checked. An X that is too large for the holders goes in panels of its columns.
Task<Product> multiply_scaled(StoredPart& part, const Matrix& x, Arithmetic arithmetic);

// The part itself times `x`, of which `scaled` is the scaled form.
Task<Product> multiply_forward(StoredPart& part, const MatrixView& x, const ScaledColumns& scaled);

}  // namespace prorata
