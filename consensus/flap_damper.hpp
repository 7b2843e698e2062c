#pragma once

#include <map>
#include <string>

#include "base/time.hpp"

namespace prorata {

// Keeps a node that leaves repeatedly out of the view for a while, so that the rest can settle. The first few
// departures cost nothing; each further one doubles the wait, and the record fades with time.
class FlapDamper {
 public:
  void note_departure(const std::string& name, Instant now);
  [[nodiscard]] bool holds_out(const std::string& name, Instant now) const;

 private:
  struct Record {
    double score = 0;
    Instant at;
  };

  std::map<std::string, Record> records_;
};

}  // namespace prorata
