#include "config/first_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "config/cluster.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

constexpr std::uint16_t first_port = 7400;

constexpr const char* heading = R"(# A prorata cluster. After a change, run 'prorata up' again.

# Keeps other clusters' agents out. Stored blocks are filed under it, so do not change it later.
name: {}

# Only those with a key in this folder get in. Add clients with 'prorata keygen --client NAME', perhaps --read-only.
keys: {}

# How many machines may be lost at once without losing a product or a stored matrix.
tolerate: {}

# How long a machine may be away before the others rebuild its blocks.
repair_after: 60s

# A node may also have these keys:
#   threads: 4       # all cores by default
#   memory: 8GiB     # half of the machine's by default
#   nice: 19         # for a workstation, so that its owner's programs come first
#   device: opencl   # it computes on its GPU
#   store: false     # it computes, but holds no stored matrices
#   ssh: me@host     # how 'prorata up' reaches it, if not as the host in its address
nodes:
)";

struct GivenHost {
  std::string user;
  Address address;
  bool has_port = false;
};

GivenHost parse_host(const std::string& text) {
  const std::size_t at = text.rfind('@');
  const std::string place = at == std::string::npos ? text : text.substr(at + 1);
  const bool is_bare_ipv6 = !place.starts_with('[') && std::ranges::count(place, ':') > 1;
  const bool has_port = !is_bare_ipv6 && !place.ends_with(']') && place.find(':') != std::string::npos;
  try {
    if (at != std::string::npos) parse_ssh_destination(text);
    const std::string host = is_bare_ipv6 ? "[" + place + "]" : place;
    const Address address = parse_address(has_port ? place : fmt::format("{}:{}", host, first_port));
    if (address.is_wildcard()) throw InputError("others cannot dial it");
    return {at == std::string::npos ? "" : text.substr(0, at), address, has_port};
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{} is not a host: {}; give each as a word of its own, such as ada, ada.lab:7400 or me@ada",
                    quote(text), error.what()));
  }
}

// A host that is given several times gets a port for each.
void choose_ports(std::vector<GivenHost>& hosts) {
  std::set<std::string> taken;
  for (const GivenHost& host : hosts) {
    if (host.has_port && !taken.insert(host.address.text()).second)
      throw InputError(
          fmt::format("{} is given twice; give each node its own port, or leave the ports out", host.address.text()));
  }
  for (GivenHost& host : hosts) {
    while (!host.has_port && !taken.insert(host.address.text()).second) ++host.address.port;
  }
}

std::string yaml_text(const std::string& text) {
  if (shell_word(text) == text && std::isalnum(static_cast<unsigned char>(text.front())) != 0 && !text.ends_with(':') &&
      lower_case(text) != "null")
    return text;
  std::string quoted = "'";
  for (const char letter : text) quoted.append(letter == '\'' ? 2 : 1, letter);
  return quoted + "'";
}

std::string node_entry(const GivenHost& host, std::set<std::string>& names) {
  const Address& address = host.address;
  const std::string stem = address.is_numeric() ? address.host : address.host.substr(0, address.host.find('.'));
  std::string name = stem;
  for (std::size_t number = 2; !names.insert(name).second; ++number) name = fmt::format("{}-{}", stem, number);
  std::string text = fmt::format("  - name: {}\n    address: {}\n", yaml_text(name), yaml_text(address.text()));
  if (!address.is_numeric() && !address.is_loopback())
    text += fmt::format("    listen: 0.0.0.0:{}  # since a machine's own name often stands for loopback there\n",
                        address.port);
  if (!host.user.empty()) text += fmt::format("    ssh: {}\n", yaml_text(host.user + "@" + address.host));
  return text;
}

}  // namespace

std::string first_cluster_file(const std::string& name, const std::string& keys_folder,
                               const std::vector<std::string>& hosts) {
  if (hosts.size() > limits::nodes)
    throw InputError(fmt::format("there are {} hosts; a cluster can have {}", hosts.size(), limits::nodes));
  std::vector<GivenHost> given(hosts.size());
  std::ranges::transform(hosts, given.begin(), parse_host);
  choose_ports(given);
  const auto is_loopback = [](const GivenHost& host) { return host.address.is_loopback(); };
  if (std::ranges::any_of(given, is_loopback) && !std::ranges::all_of(given, is_loopback)) {
    throw InputError(fmt::format("the other machines cannot reach this one as {}; give its name on the network instead",
                                 std::ranges::find_if(given, is_loopback)->address.host));
  }
  std::string text = fmt::format(heading, yaml_text(name), yaml_text(keys_folder), given.size() > 1 ? 1 : 0);
  std::set<std::string> names;
  for (const GivenHost& host : given) text += node_entry(host, names);
  return text;
}

}  // namespace prorata
