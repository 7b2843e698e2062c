#include "tools/launch/archives.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/system/files.hpp"
#include "base/system/process.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"

namespace prorata::launch {
namespace {

namespace fs = std::filesystem;

// Every machine has its own, which only works with its own dynamic linker.
bool is_part_of_glibc(const std::string& file) {
  constexpr auto prefixes =
      std::to_array<std::string_view>({"ld-", "libc.", "libdl.", "libm.", "libmvec.", "libnsl.", "libnss_",
                                       "libpthread.", "libresolv.", "librt.", "libutil."});
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return file.starts_with(prefix); });
}

// By their places in the archive. The program looks for libraries in ../lib/prorata.
std::map<fs::path, fs::path> own_files() {
  const fs::path program = own_program();
  std::map<fs::path, fs::path> files{{"bin/prorata", program}};
  const auto add = [](dl_phdr_info* loaded, std::size_t /*size*/, void* to) {
    const fs::path library = loaded->dlpi_name;
    if (library.has_parent_path() && !is_part_of_glibc(library.filename()))
      static_cast<decltype(files)*>(to)->emplace("lib/prorata" / library.filename(), library);
    return 0;
  };
  dl_iterate_phdr(add, &files);
  for (const char* place : {"NOTICES", "../share/prorata/NOTICES"}) {
    const fs::path notices = program.parent_path() / place;
    if (fs::exists(notices)) files.emplace("share/prorata/NOTICES", notices);
  }
  return files;
}

Bytes pack(const std::map<fs::path, fs::path>& files) {
  const Descriptor packed = memory_file();
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(), archive_write_free);
  const auto check = [&](la_ssize_t status) {
    if (status < 0)
      throw Error(fmt::format("cannot pack this program: {}", system_error_text(archive_errno(writer.get()))));
  };
  check(archive_write_set_format_ustar(writer.get()));
  check(archive_write_add_filter_gzip(writer.get()));
  check(archive_write_set_filter_option(writer.get(), "gzip", "compression-level", "1"));
  check(archive_write_open_fd(writer.get(), packed.get()));
  for (const auto& [name, source] : files) {
    const Bytes contents = read_file(source);
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), ("prorata" / name).c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0755);
    archive_entry_set_mtime(entry.get(), 1, 0);  // tar warns of 0, and of a time that is ahead of its own clock
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(contents.size()));
    check(archive_write_header(writer.get(), entry.get()));
    check(archive_write_data(writer.get(), contents.data(), contents.size()));
  }
  check(archive_write_close(writer.get()));
  return Bytes::own(contents_of(packed));
}

std::string own_machine() {
  utsname names{};
  uname(&names);
  return static_cast<const char*>(names.machine);
}

}  // namespace

Archives::Archives(const std::vector<std::string>& files) {
  constexpr std::string_view ending = ".tar.gz";
  for (const std::string& file : files) {
    const std::string name = fs::path(file).filename();
    const std::size_t dash = name.rfind('-');
    if (!name.ends_with(ending) || dash == std::string::npos) {
      throw InputError(
          fmt::format("--archive: the name {} does not say which machines it is for; keep a name such as "
                      "prorata-" PRORATA_VERSION "-linux-x86_64.tar.gz",
                      quote(name)));
    }
    by_machine_[name.substr(dash + 1, name.size() - ending.size() - dash - 1)] = read_file(file);
  }
}

Archives::Turn Archives::take(const std::string& machine, const std::string& destination) {
  return {contents_for(machine, destination), copies_};
}

Bytes Archives::contents_for(const std::string& machine, const std::string& destination) {
  const std::scoped_lock lock(mutex_);
  if (!by_machine_.contains(machine) && machine == own_machine()) by_machine_[machine] = pack(own_files());
  if (const auto found = by_machine_.find(machine); found != by_machine_.end()) return found->second;
  throw Error(
      fmt::format("{} is a machine of the kind {}, and this one is {}; run tools/archive on such a machine, and "
                  "give its file to --archive",
                  destination, quote(machine), own_machine()));
}

}  // namespace prorata::launch
