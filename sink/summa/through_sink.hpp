#pragma once

#include "sink/summa/summa.hpp"

namespace prorata {

// Stores A times B where the agents cannot pass B among themselves. The sink reads rows of A, a chunk at a time, has
// B's holders multiply them, and uploads the rows of the product. Neither operand may be empty.
Task<NewMatrix> multiply_through_sink(Session& session, StoredOperand a, StoredOperand b, std::string name);

}  // namespace prorata
