#include "wire/net/reserved_port.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata {

// Bound but not listening; ZeroMQ's listeners set SO_REUSEADDR too.
ReservedPort::ReservedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  const int yes = 1;
  if (!socket_ || bind(socket_.get(), generic, size) != 0 || getsockname(socket_.get(), generic, &size) != 0 ||
      setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) != 0) {
    throw Error("cannot find a free port on loopback: " + system_error_text(errno));
  }
  number_ = ntohs(address.sin_port);
}

}  // namespace prorata
