#include "tools/monitor/top.hpp"

#include <langinfo.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>

#include "base/numbers.hpp"
#include "base/table.hpp"
#include "tools/monitor/screen.hpp"

#define NCURSES_NOMACROS
#include <curses.h>

namespace prorata::monitor {
namespace {

constexpr int frame_ms = 100;
constexpr Duration replay_length = 1500ms;
constexpr short warning_colour = 1;

class Terminal {
 public:
  Terminal() : screen_(newterm(nullptr, stdout, stdin)) {
    if (screen_ == nullptr) return;
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    wtimeout(stdscr, frame_ms);
    if (start_color() == OK && use_default_colors() == OK) init_pair(warning_colour, COLOR_RED, -1);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() {
    if (screen_ == nullptr) return;
    endwin();
    delscreen(screen_);
  }

  [[nodiscard]] bool can_move_cursor() const { return screen_ != nullptr && tigetstr("cup") != nullptr; }

 private:
  SCREEN* screen_;
};

int attributes_of(Tone tone) {
  switch (tone) {
    case Tone::heading: return A_REVERSE;
    case Tone::faint: return A_DIM;
    case Tone::warning: return COLOR_PAIR(warning_colour);
    default: return A_NORMAL;
  }
}

void show(const Screen& screen, std::size_t width) {
  erase();
  int row = 0;
  for (const auto& [text, tone] : screen.lines) {
    attrset(attributes_of(tone));
    const std::string padding(tone == Tone::heading ? minus_or_zero(width, width_of(text)) : 0, ' ');
    mvaddstr(row++, 0, (text + padding).c_str());
  }
  refresh();
}

// After a hang-up every getch() would fail at once, and the loop in run_top() would spin for ever.
bool has_terminal_gone() {
  pollfd input{.fd = STDIN_FILENO, .events = 0, .revents = 0};
  return poll(&input, 1, 0) > 0;
}

void steer(Viewpoint& viewpoint, int key, std::size_t page) {
  std::size_t& first = viewpoint.first_agent;
  switch (key) {
    case 'b': viewpoint.shows_block_times = !viewpoint.shows_block_times; break;
    case 'h': viewpoint.shows_history = !viewpoint.shows_history; break;
    case 'j': viewpoint.shows_job_agreement = !viewpoint.shows_job_agreement; break;
    case 'a': viewpoint.shows_job_agreement = false; break;
    case KEY_UP: first = minus_or_zero(first, 1); break;
    case KEY_DOWN: ++first; break;
    case KEY_PPAGE: first = minus_or_zero(first, page); break;
    case KEY_NPAGE: first += page; break;
    case KEY_HOME: first = 0; break;
    case KEY_END: first = SIZE_MAX; break;
    default: break;
  }
}

}  // namespace

bool run_top(Watcher& watcher, const std::function<bool()>& is_interrupted) {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) return false;
  const Terminal terminal;
  if (!terminal.can_move_cursor()) return false;
  Viewpoint viewpoint{.has_unicode =
                          std::string_view(nl_langinfo(CODESET)) == "UTF-8"};  // NOLINT(concurrency-mt-unsafe)
  std::string replayed;
  Instant replay_started;
  for (int key = ERR; key != 'q' && !is_interrupted() && !has_terminal_gone();) {
    const std::shared_ptr<const Picture> picture = watcher.picture();
    const Instant now = std::chrono::steady_clock::now();
    // An agreement is over before anyone can look, so each new one is played back slowly.
    const AgreementPicture* agreement = viewpoint.agreement_in(*picture);
    if (agreement != nullptr && agreement->id != replayed && now - replay_started > replay_length) {
      replayed = agreement->id;
      replay_started = now;
    }
    viewpoint.revealed = std::min(1.0, to_seconds(now - replay_started) / to_seconds(replay_length));
    viewpoint.width = static_cast<std::size_t>(getmaxx(stdscr));
    viewpoint.height = static_cast<std::size_t>(getmaxy(stdscr));
    const Screen screen = draw_screen(*picture, viewpoint);
    show(screen, viewpoint.width);

    key = getch();
    viewpoint.first_agent = screen.first_agent;
    steer(viewpoint, key, screen.agents_shown);
    if (key == 'a') watcher.agree_again();
  }
  return true;
}

}  // namespace prorata::monitor
