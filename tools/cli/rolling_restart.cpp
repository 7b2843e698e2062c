#include "tools/cli/rolling_restart.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "sink/runtime/report.hpp"

namespace prorata::cli {
namespace {

void try_to_rebalance(Client& client, const std::string& matrix, std::vector<std::string>& warnings) {
  try {
    client.rebalance(matrix);
  } catch (const NotFound&) {
    return;  // it has been removed meanwhile
  } catch (const ClusterError& error) {
    add_new({error.what()}, warnings);
  }
}

}  // namespace

std::vector<std::string> spare_node(Client& client, const std::string& node, std::vector<std::string>& warnings) {
  StopForecast forecast = client.forecast_stop({node});
  for (const std::string& matrix : forecast.unusable) try_to_rebalance(client, matrix, warnings);
  if (!forecast.unusable.empty()) forecast = client.forecast_stop({node});
  if (!forecast.is_known)
    throw ClusterError(fmt::format("no agent answers any more, so {} was not restarted", quote(node)));
  // Blocks that are not on disk are moved too, since rebuilding them would change their last bits.
  if (forecast.unusable.empty() && forecast.weakened.empty()) return {};
  std::vector<std::string> moved;
  try {
    for (const MatrixInfo& matrix : client.drain(node).matrices) moved.push_back(matrix.name);
  } catch (const ClusterError& error) {
    if (forecast.unusable.empty()) {
      warnings.push_back(
          fmt::format("the blocks of {} were rebuilt from parity, since it had no state directory, and {}", quote(node),
                      error.what()));
      return {};
    }
    throw ClusterError(
        fmt::format("{} was not restarted, since {} cannot do without it; to restart it with a pause in the products, "
                    "run 'prorata down' and 'prorata up'. Otherwise mend this: {}",
                    quote(node), quote(forecast.unusable.front()), error.what()));
  }
  return moved;
}

void restore_matrices(Client& client, const std::vector<std::string>& moved, std::vector<std::string>& warnings) {
  for (const MatrixInfo& matrix : client.list()) {
    if (matrix.state == MatrixState::degraded || std::ranges::count(moved, matrix.name) > 0)
      try_to_rebalance(client, matrix.name, warnings);
  }
}

}  // namespace prorata::cli
