#include "base/system/files.hpp"

#include <fmt/format.h>
#include <pwd.h>

#include <fstream>

#include "base/system/atomic_file.hpp"
#include "base/system/paths.hpp"
#include "prorata/error.hpp"
#include "tests/support/checks.hpp"

namespace prorata {
namespace {

namespace fs = std::filesystem;

struct Folder {
  Folder() {
    std::string name = fs::temp_directory_path() / "prorata-test-XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    path = name;
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

void save(const fs::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace

TEST_CASE("a leading tilde is a home folder if there is such a user, and text otherwise") {
  const std::string home = getpwnam("root")->pw_dir;  // NOLINT(concurrency-mt-unsafe)
  CHECK(expand_home("~root") == home);
  CHECK(expand_home("~root/keys") == home + "/keys");
  for (const char* path : {"", "~$book.csv", "~no such user/keys", "./~/keys", "a/~", "keys~"})
    CHECK(expand_home(path) == path);
}

TEST_CASE("an output is written through a chain of relative links, whether or not its end exists") {
  const Folder folder;
  fs::create_directory(folder.path / "runs");
  fs::create_symlink("runs/current", folder.path / "latest");
  fs::create_symlink("7", folder.path / "runs/current");
  for (const char* text : {"first", "second"}) {
    save(folder.path / "latest", text);
    CHECK(read_text_file(folder.path / "runs/7", 100) == text);
    CHECK(is_symlink(folder.path / "latest"));
    CHECK(is_symlink(folder.path / "runs/current"));
  }
}

TEST_CASE("a link that loops, or leads into a missing folder, is refused and kept") {
  const Folder folder;
  fs::create_symlink("loop", folder.path / "loop");
  fs::create_symlink("missing/a", folder.path / "lost");
  test::check_mentions(test::message_of<InputError>([&] { save(folder.path / "loop", ""); }), {"loop", "link"});
  test::check_mentions(test::message_of<InputError>([&] { save(folder.path / "lost", ""); }), {"lost", "missing/a"});
  CHECK(is_symlink(folder.path / "loop"));
  CHECK(is_symlink(folder.path / "lost"));
}

TEST_CASE("writers with the same thread id, as in two containers, do not share a temporary name") {
  const Folder folder;
  AtomicFile first(folder.path / "a");
  first.write("first");
  REQUIRE(first.commit_unless_taken());  // its temporary name stays until it is destroyed
  save(folder.path / "b", "second");
  CHECK(read_text_file(folder.path / "a", 100) == "first");
  CHECK(read_text_file(folder.path / "b", 100) == "second");
}

TEST_CASE("a descriptor is written from its position, and only a committed result stays") {
  const Descriptor shared = memory_file("before ");
  lseek(shared.get(), 0, SEEK_END);
  const std::string path = fmt::format("/dev/fd/{}", shared.get());
  AtomicFile(path).write("abandoned");
  {
    AtomicFile file(path);
    REQUIRE(file.can_seek());
    file.write_at(2, std::as_bytes(std::span(std::string_view("cd"))));
    file.write_at(0, std::as_bytes(std::span(std::string_view("ab"))));
    file.commit();
  }
  save(path, " after");
  CHECK(contents_of(shared) == "before abcd after");
}

TEST_CASE("a mapped file may be appended to or replaced, but not truncated or rewritten") {
  const Folder folder;
  const fs::path path = folder.path / "a.csv";
  save(path, "1,2\n3,4\n");
  const Bytes contents = read_file(path);
  const auto check_refused = [&](const char* how) {
    test::check_mentions(test::message_of<InputError>([&] { require_unchanged(contents.share()); }), {"a.csv", how});
  };
  SUBCASE("appended to, and replaced") {
    std::ofstream(path, std::ios::app) << "5,6\n";
    save(path, "7");
    CHECK_NOTHROW(require_unchanged(contents.share()));
  }
  SUBCASE("truncated within its last page, which raises no signal") {
    fs::resize_file(path, 4);
    check_refused("truncated");
  }
  SUBCASE("rewritten") {
    for (const char* text : {"9,2\n3,4\n", "9,2\n3,4\n5,6\n"}) {
      std::ofstream(path) << text;
      check_refused("changed");
    }
  }
}

}  // namespace prorata
