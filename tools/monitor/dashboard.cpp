#include "tools/monitor/dashboard.hpp"

#include <fmt/format.h>

#include <csignal>

#include "prorata/error.hpp"
#include "tools/monitor/json.hpp"
#include "tools/monitor/page.hpp"
#include "wire/net/http_server.hpp"

namespace prorata::monitor {
namespace {

// Guards against DNS rebinding: a foreign page can have its own name resolve to loopback, and so read our answers.
bool is_local_name(const std::string& host) {
  try {
    const bool has_port = host.find(':') != std::string::npos && !host.ends_with(']');
    return host.empty() || parse_address(has_port ? host : host + ":80").is_loopback();
  } catch (const InputError&) {
    return false;
  }
}

class Site {
 public:
  Site(const Watcher& watcher, bool is_local) : watcher_(watcher), is_local_(is_local) {}

  HttpResponse answer(const HttpRequest& request) {
    if (is_local_ && !is_local_name(request.host)) return {.status = 403, .body = "ask for it as localhost\n"};
    if (request.path == "/") {
      return {.content_type = "text/html; charset=utf-8",
              .body = std::string(page()),
              .headers = {{"Content-Security-Policy", std::string(page_policy())}}};
    }
    if (request.path != "/api/cluster") return {.status = 404, .body = "there is only / and /api/cluster\n"};
    const std::shared_ptr<const Picture> picture = watcher_.first_picture();
    if (std::exchange(shown_, picture) != picture) json_ = json_text(*picture);
    return {.content_type = "application/json", .body = json_};
  }

 private:
  const Watcher& watcher_;
  bool is_local_;
  std::shared_ptr<const Picture> shown_;
  std::string json_;
};

}  // namespace

void run_dashboard(const Watcher& watcher, const Address& address, const std::function<void()>& on_listening) {
  Network network;
  network.watch_signals({SIGTERM, SIGINT});
  Site site(watcher, address.is_loopback());
  std::optional<HttpServer> server;
  try {
    server.emplace(network, address, [&](const HttpRequest& request) { return site.answer(request); });
  } catch (const Error& error) {
    throw Error(fmt::format("cannot listen on {}: {} with --listen", address.text(), error.what()));
  }
  on_listening();
  static_cast<void>(network.wait(never));  // only a signal can end it
}

}  // namespace prorata::monitor
