#include "config/host.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {

Host Host::here() {
  std::array<char, NI_MAXHOST> text{};
  gethostname(text.data(), text.size() - 1);
  Host host{.name = text.data(), .addresses = {}};
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return host;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    const socklen_t size = entry->ifa_addr->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    if (getnameinfo(entry->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      host.addresses.emplace_back(text.data());
    }
  }
  return host;
}

bool Host::is_called(const std::string& other) const {
  const std::string ours = lower_case(name);
  const std::string theirs = lower_case(other);
  const auto without_domain = [](const std::string& full) { return full.substr(0, full.find('.')); };
  return ours == theirs || ours == without_domain(theirs) || without_domain(ours) == theirs;
}

bool Host::is_at(const Address& address) const {
  if (address.is_loopback()) return true;
  return address.is_numeric() ? std::ranges::count(addresses, address.host) > 0 : is_called(address.host);
}

const NodeConfig& Host::own_node(const ClusterConfig& cluster) const {
  std::vector<std::string> by_name;
  std::vector<std::string> by_address;
  for (const NodeConfig& node : cluster.nodes) {
    if (is_called(node.name)) by_name.push_back(node.name);
    if (is_at(node.address)) by_address.push_back(node.name);
  }
  const std::vector<std::string>& matches = by_name.empty() ? by_address : by_name;
  if (matches.size() == 1) return cluster.node_called(matches.front());
  throw InputError(fmt::format("{}: {} this machine, {}; choose one with --node NAME", cluster.file,
                               matches.empty()
                                   ? "no node has the name or the address of"
                                   : fmt::format("{} ({}) match", format_count(matches.size(), "node"), join(matches)),
                               quote(name)));
}

}  // namespace prorata
