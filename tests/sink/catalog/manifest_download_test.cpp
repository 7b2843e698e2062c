#include "sink/catalog/manifest_download.hpp"

#include <doctest/doctest.h>

#include "tests/support/lab.hpp"

namespace prorata::test {

TEST_CASE("a manifest comes from its last holder, though the others are silent and its first three answers are lost") {
  for (std::size_t survivor = 0; survivor < 4; ++survivor) {
    INFO("the survivor is ", survivor);
    Lab lab({1, 1, 1, 1}, 3);
    lab.put_a();
    for (std::size_t agent = 0; agent < 4; ++agent) {
      if (agent != survivor) lab.crash(agent, false);
    }
    std::size_t answers = 0;
    lab.on_send = [&](std::size_t from, std::size_t to, const Message& message) {
      lab.set_blocked(from, to, std::holds_alternative<Pieces>(message.body) && ++answers <= 3);
    };
    std::string losses;
    const std::optional<Manifest> manifest = lab.call(
        lab.sink, [&](Session& session) { return download_manifest(session, lab.stored->front(), 0, losses); });
    CHECK((manifest ? manifest->rows() : 0) == Lab::rows);
    CHECK(answers == 4);
  }
}

}  // namespace prorata::test
