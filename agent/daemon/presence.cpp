#include "agent/daemon/presence.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {
namespace {

Descriptor new_socket() { return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

// `call` is bind or connect.
template <typename Call>
bool with_address(Call call, const Descriptor& socket, const std::string& id) {
  const std::string name = "prorata/" + id;
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  std::ranges::copy(name, &address.sun_path[1]);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  return socket && call(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0;
}

}  // namespace

std::string agent_id(const ClusterConfig& cluster, const NodeConfig& node) {
  return fmt::format("{:016x}", hash_of(fmt::format("{}\n{}\n{}", cluster.name, node.name, node.address.text())));
}

std::string origin_id(const ClusterConfig& cluster, const NodeConfig& node) {
  std::error_code ignored;
  const std::string path = std::filesystem::weakly_canonical(cluster.path, ignored);
  return fmt::format("{:016x}", hash_of(fmt::format("{}\n{}\n\n{}", cluster.name, node.name, path)));
}

std::string starting_id(const ClusterConfig& cluster, const NodeConfig& node) {
  return agent_id(cluster, node) + "/starting";
}

Presence::Presence(const std::string& id) : socket_(new_socket()) {
  if (!with_address(bind, socket_, id) || ::listen(socket_.get(), SOMAXCONN) != 0)
    throw Error(system_error_text(errno));
}

void Presence::dismiss_callers() const {
  for (int count = 0; count < SOMAXCONN && Descriptor(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));) ++count;
}

std::optional<Process> Presence::find(const std::string& id) {
  const Descriptor caller = new_socket();
  ucred listener{};
  socklen_t size = sizeof(listener);
  if (!with_address(connect, caller, id) || getsockopt(caller.get(), SOL_SOCKET, SO_PEERCRED, &listener, &size) != 0) {
    if (errno == ECONNREFUSED) return std::nullopt;
    throw Error("cannot look for its agent: " + system_error_text(errno));
  }
  if (listener.pid == 0) throw Error("its agent runs in a container; start and stop it there");
  return Process(listener.pid);
}

}  // namespace prorata
