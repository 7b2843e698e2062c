#include "prorata/client.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"

namespace prorata::cli {

void status(const Options& options) {
  Client client = Client::connect(options.cluster_file());
  print_status(options.wait_seconds ? client.wait_until_settled(*options.wait_seconds) : client.status(), options.json);
}

}  // namespace prorata::cli
