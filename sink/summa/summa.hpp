#pragma once

#include <memory>
#include <string>

#include "sink/multiply/stored.hpp"

namespace prorata {

struct StoredOperand {
  Stored& stored;
  bool is_transposed = false;
};

struct NewMatrix {
  std::shared_ptr<Stored> stored;
  Report report;
};

// Stores A times B as `name`. The holders of A compute it while B passes round them; the sink only checks.
Task<NewMatrix> multiply(Session& session, StoredOperand a, StoredOperand b, std::string name);

}  // namespace prorata
