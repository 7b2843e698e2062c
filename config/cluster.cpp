#include "config/cluster.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/bytes.hpp"
#include "base/limits.hpp"
#include "base/system/paths.hpp"
#include "base/text.hpp"
#include "compute/coding/code.hpp"
#include "config/document.hpp"
#include "config/units.hpp"

namespace prorata {
namespace {

constexpr std::size_t nice_max = 19;
constexpr std::size_t device_index_max = 255;

std::string advice_on_name(const std::string& wrong, std::span<const std::string> names) {
  if (const auto near = nearest(wrong, names)) return fmt::format("did you mean {}?", quote(*near));
  constexpr std::size_t shown_max = 12;
  return "the nodes are: " + join(names.first(std::min(names.size(), shown_max))) +
         (names.size() > shown_max ? ", ..." : "");
}

const Value& required(const Value& node, std::string_view key, std::string_view example) {
  const Value* value = node.find(key);
  if (value == nullptr) node.refuse(fmt::format("this node has no '{0}'; add one, such as '{0}: {1}'", key, example));
  return *value;
}

std::filesystem::path parse_folder(const std::string& text) {
  if (text.empty() || printable(text) != text)
    throw InputError(quote(text) + " is not a path; name a folder, such as keys/");
  return text;
}

// A doubtful `~` gets a warning and not an error, because an agent that `up` starts on another machine reads this file
// too, and is given its keys by --keys.
std::filesystem::path read_keys_folder(const Value& value, ClusterConfig& cluster) {
  const std::filesystem::path written = value.read(parse_folder);
  std::filesystem::path literal = cluster.path.parent_path() / written;
  if (!written.native().starts_with('~')) return literal;
  const std::filesystem::path expanded = expand_home(written);
  std::error_code missing;
  if (expanded == written) {
    cluster.warnings.push_back(fmt::format("{}: this machine has no home folder for {}, so the keys are in {}",
                                           value.place(), quote(written.begin()->string()),
                                           printable(literal.string())));
  } else if (exists(literal, missing) && !exists(expanded, missing)) {
    cluster.warnings.push_back(
        fmt::format("{}: 'keys' means {}, which does not exist; if the keys are in ./{}, move them", value.place(),
                    printable(expanded.string()), printable(written.string())));
  }
  return cluster.path.parent_path() / expanded;
}

NodeConfig read_node(const Value& entry) {
  static const std::vector<std::string> keys{"name",   "address",   "listen",  "capacity",     "threads",
                                             "memory", "cpu_limit", "metrics", "ssh",          "sends_to",
                                             "store",  "nice",      "device",  "device_memory"};
  entry.expect_keys(keys, "a node");
  NodeConfig node;
  node.place = entry.place();
  node.name = required(entry, "name", "ada").read(parse_name);
  const Value& address = required(entry, "address", "ada.lab:7400");
  node.listen = node.address = address.read(parse_address);
  if (node.address.is_wildcard()) {
    address.refuse(fmt::format("others cannot dial {}; move it to 'listen' and give this machine's address here",
                               node.address.text()));
  }
  if (const Value* value = entry.find("listen")) node.listen = value->read(parse_address);
  if (const Value* value = entry.find("capacity")) node.capacity = value->read(parse_gigaflops);
  if (const Value* value = entry.find("memory")) node.memory = value->read(parse_size);
  if (const Value* value = entry.find("cpu_limit")) node.cpu_limit = value->read(parse_fraction);
  if (const Value* value = entry.find("threads")) {
    node.threads = value->read([](const std::string& text) { return parse_count(text, 1, limits::threads); });
  }
  if (const Value* value = entry.find("store")) node.stores = value->read(parse_flag);
  if (const Value* value = entry.find("nice"))
    node.nice = value->read([](const std::string& text) { return static_cast<int>(parse_count(text, 0, nice_max)); });
  if (const Value* value = entry.find("device")) node.device = value->read(parse_device);
  if (const Value* value = entry.find("device_memory")) {
    if (!node.device) value->refuse("this node computes on its CPU; add 'device: opencl', or use 'memory' instead");
    node.device_memory = value->read(parse_size);
  }
  if (const Value* value = entry.find("metrics")) node.metrics = value->read(parse_address);
  if (const Value* value = entry.find("ssh")) node.ssh = value->read(parse_ssh_destination);
  return node;
}

void read_nodes(const Value& list, ClusterConfig& cluster) {
  if (list.kind != Value::Kind::list || list.children.empty()) {
    list.refuse("'nodes' must list at least one node, each like '- {name: ada, address: ada.lab:7400}'");
  }
  if (list.children.size() > limits::nodes) {
    list.refuse(fmt::format("there are {} nodes; a cluster can have {}", list.children.size(), limits::nodes));
  }
  std::map<std::pair<std::string, std::string>, std::size_t> first_line;
  const auto refuse_repeat = [&](const Value& value, const std::string& text) {
    const auto [first, is_new] = first_line.try_emplace({value.key, text}, value.line);
    if (is_new) return;
    value.refuse(fmt::format("the {} {} is already used on line {}; each node needs its own", value.key, quote(text),
                             first->second));
  };
  for (const Value& entry : list.children) {
    const NodeConfig& node = cluster.nodes.emplace_back(read_node(entry));
    refuse_repeat(*entry.find("name"), node.name);
    refuse_repeat(*entry.find("address"), node.address.text());
  }
}

std::vector<std::size_t> read_links(const Value& sends_to, std::size_t from, std::span<const std::string> names) {
  std::vector<std::size_t> links;
  const bool is_list = sends_to.kind == Value::Kind::list;
  for (const Value& target : is_list ? std::span(sends_to.children) : std::span(&sends_to, 1)) {
    const std::string& name = target.text();
    const auto to = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    const std::string link = fmt::format("{} sends to {}", quote(names[from]), quote(name));
    if (to == names.size())
      target.refuse(fmt::format("{}, which is not a node; {}", link, advice_on_name(name, names)));
    if (to == from) target.refuse(link + ", which is itself; remove that link");
    if (std::ranges::count(links, to) > 0) target.refuse(link + " twice; remove one");
    links.push_back(to);
  }
  return links;
}

Digraph read_custom_overlay(const Value& nodes, std::span<const std::string> names) {
  Digraph links;
  for (const Value& entry : nodes.children) {
    const Value* sends_to = entry.find("sends_to");
    if (sends_to == nullptr) {
      entry.refuse(fmt::format("{} has no 'sends_to', but other nodes do; give every node one, or none",
                               quote(names[links.size()])));
    }
    links.push_back(read_links(*sends_to, links.size(), names));
  }
  if (const std::optional<Gap> gap = find_gap(links)) {
    nodes.children[gap->from]
        .find("sends_to")
        ->refuse(
            fmt::format("the overlay is not strongly connected: {0} cannot reach {1} by any chain of links; add {1} to "
                        "the 'sends_to' of {0} or of a node that it reaches",
                        quote(names[gap->from]), quote(names[gap->to])));
  }
  return links;
}

Overlay read_overlay(const Value& root, const Value& nodes, std::span<const std::string> names) {
  const Value* setting = root.find("overlay");
  const OverlayKind kind = setting != nullptr ? setting->read(parse_overlay_kind) : OverlayKind::exponential;
  const auto has_links = [](const Value& node) { return node.find("sends_to") != nullptr; };
  if (std::ranges::none_of(nodes.children, has_links)) return generate_overlay(kind, names.size());
  if (kind != OverlayKind::exponential) {
    setting->refuse(
        fmt::format("'overlay: {}' conflicts with the nodes' 'sends_to'; remove one or the other", setting->text()));
  }
  return {.kind = OverlayKind::custom, .links = read_custom_overlay(nodes, names)};
}

void read_tolerate(const Value& root, ClusterConfig& cluster) {
  const std::size_t others = cluster.nodes.size() - 1;
  cluster.tolerate = std::min<std::size_t>(1, others);
  const Value* value = root.find("tolerate");
  if (value == nullptr) return;
  cluster.tolerate = value->read([](const std::string& text) { return parse_count(text, 0, Code::parity_max); });
  if (cluster.tolerate > others) {
    cluster.warnings.push_back(fmt::format("{}: 'tolerate: {}' needs {} nodes; with {}, jobs survive the loss of {}",
                                           value->place(), cluster.tolerate, cluster.tolerate + 1, others + 1, others));
  }
}

Relaying parse_relaying(const std::string& text) {
  if (text == "auto") return Relaying::if_it_pays;
  if (text == "always") return Relaying::on;
  if (text == "never") return Relaying::off;
  throw InputError(fmt::format("{} does not say when to relay; choose auto, always or never", quote(text)));
}

std::optional<Duration> parse_wait(const std::string& text) {
  if (lower_case(text) == "never") return std::nullopt;
  try {
    return parse_duration(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}, or never", error.what()));
  }
}

ClusterConfig read_cluster(const Value& root, const std::filesystem::path& path) {
  static const std::vector<std::string> keys{
      "name",        "overlay",        "tolerate", "keys", "insecure", "repair_after", "rebalance_after",
      "scrub_every", "ignore_backlog", "relay",    "nodes"};
  if (root.kind != Value::Kind::nothing) root.expect_keys(keys, "the cluster file");
  const Value* nodes = root.find("nodes");
  if (nodes == nullptr) root.refuse("there is no 'nodes' list; add one, with a name and an address for each machine");

  ClusterConfig cluster;
  cluster.path = path;
  cluster.file = *root.file;
  if (const Value* value = root.find("name")) cluster.name = value->read(parse_name);
  if (const Value* value = root.find("insecure")) cluster.insecure = value->read(parse_flag);
  if (const Value* value = root.find("ignore_backlog")) cluster.ignores_backlog = value->read(parse_flag);
  if (const Value* value = root.find("relay")) cluster.relaying = value->read(parse_relaying);
  if (const Value* value = root.find("keys")) {
    cluster.keys = read_keys_folder(*value, cluster);
    if (cluster.insecure)
      cluster.warnings.push_back(value->place() + ": with 'keys', 'insecure: true' has no effect; remove it");
  }
  if (const Value* value = root.find("repair_after")) cluster.repair_after = value->read(parse_wait);
  if (const Value* value = root.find("rebalance_after")) cluster.rebalance_after = value->read(parse_wait);
  if (const Value* value = root.find("scrub_every")) cluster.scrub_every = value->read(parse_wait);
  read_nodes(*nodes, cluster);
  cluster.overlay = read_overlay(root, *nodes, cluster.node_names());
  read_tolerate(root, cluster);
  return cluster;
}

}  // namespace

std::optional<std::size_t> parse_device(const std::string& text) {
  const std::string prefix = "opencl:";
  if (text == "cpu") return std::nullopt;
  if (text == "opencl") return 0;
  if (text.starts_with(prefix)) return parse_count(text.substr(prefix.size()), 0, device_index_max);
  throw InputError(quote(text) + " is not a device; write cpu, opencl, or opencl:N as 'prorata devices' lists them");
}

std::string device_text(std::optional<std::size_t> device) {
  return device ? fmt::format("opencl:{}", *device) : "cpu";
}

std::string parse_name(const std::string& text) {
  if (!is_valid_name(text)) {
    throw InputError(
        fmt::format("{} is not a name; use 1 to {} bytes of printable text", quote(text), limits::name_bytes));
  }
  return text;
}

// Allows only plain characters, because ssh may hand the destination on to a shell in a ProxyCommand.
std::string parse_ssh_destination(const std::string& text) {
  const auto is_plain = [](unsigned char letter) {
    return letter < 0x80 && (std::isalnum(letter) != 0 ||
                             std::string_view("._-@:/[]").find(static_cast<char>(letter)) != std::string_view::npos);
  };
  if (text.empty() || text.starts_with('-') || !std::ranges::all_of(text, is_plain)) {
    throw InputError(
        fmt::format("{} is not a destination for ssh; write HOST, USER@HOST or ssh://USER@HOST:PORT", quote(text)));
  }
  return text;
}

OverlayKind parse_overlay_kind(const std::string& text) {
  if (text == "auto") return OverlayKind::exponential;
  if (text == "ring") return OverlayKind::ring;
  if (text == "complete") return OverlayKind::complete;
  throw InputError(fmt::format("{} is not an overlay; choose auto, ring or complete", quote(text)));
}

const NodeConfig* ClusterConfig::find(const std::string& node) const {
  const auto found = std::ranges::find(nodes, node, &NodeConfig::name);
  return found == nodes.end() ? nullptr : &*found;
}

const NodeConfig& ClusterConfig::node_called(const std::string& word) const {
  if (const NodeConfig* node = find(word)) return *node;
  const auto found = std::ranges::find(nodes, word, [](const NodeConfig& node) { return escape_name(node.name); });
  if (found != nodes.end()) return *found;
  throw InputError(fmt::format("{}: there is no node {}; {}", file, quote(word), advice_on_name(word, node_names())));
}

std::vector<std::string> ClusterConfig::node_names() const {
  std::vector<std::string> names(nodes.size());
  std::ranges::transform(nodes, names.begin(), &NodeConfig::name);
  return names;
}

Roster ClusterConfig::roster() const {
  Roster roster{.nodes = {}, .overlay = overlay};
  for (const NodeConfig& node : nodes) roster.nodes.push_back({.name = node.name, .address = node.address.text()});
  return roster;
}

std::uint64_t ClusterConfig::digest() const {
  std::string settings = fmt::format(
      "{}\n{} {} {} {} {}\n", name, tolerate, keys.has_value(), repair_after.value_or(Duration::max()).count(),
      rebalance_after.value_or(Duration::max()).count(), scrub_every.value_or(Duration::max()).count());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const NodeConfig& node = nodes[i];
    settings +=
        fmt::format("{}\n{} {} {} {} {} {} {} {} {} {}\n", node.name, node.address.text(), node.listen.text(),
                    node.capacity.value_or(0), node.threads.value_or(0), node.memory.value_or(0), node.cpu_limit,
                    node.stores, node.nice, node.metrics ? node.metrics->text() : "", fmt::join(overlay.links[i], ","));
    settings += fmt::format("{} {}\n", device_text(node.device), node.device_memory.value_or(0));
  }
  return hash_of(settings);
}

void ClusterConfig::require_consent_to_exposure() const {
  if (insecure || keys) return;
  for (const NodeConfig& node : nodes) {
    const Address& address = node.address.is_loopback() ? node.listen : node.address;
    if (address.is_loopback()) continue;
    throw InputError(fmt::format(
        "{}: {} is open to the network at {}, where anyone could use it and read its matrices; add 'keys: keys/' "
        "at the top of the file and run 'prorata keygen', or if you trust that network, add 'insecure: true'",
        node.place, quote(node.name), address.text()));
  }
}

ClusterConfig load_cluster(const std::filesystem::path& path) {
  const std::filesystem::path file = expand_home(path);
  return parse_cluster(read_document_file(file), file);
}

ClusterConfig parse_cluster(const std::string& text, const std::filesystem::path& path) {
  return read_cluster(parse_document(text, path.string()), path);
}

}  // namespace prorata
