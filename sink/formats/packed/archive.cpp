#include "sink/formats/packed/archive.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/numbers.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/formats/packed/compression.hpp"
#include "sink/formats/packed/libarchive.hpp"

namespace prorata {
namespace {

constexpr std::string_view empty_zip_mark = "PK\5\6";
constexpr std::size_t tar_block_bytes = 512;  // blocks of zeros mark the end
constexpr std::size_t members_max = 100'000;
constexpr std::size_t members_shown = 20;

// Empty for what is no regular file.
std::string name_of_member(archive_entry* member) {
  const char* name = archive_entry_pathname(member);
  if (name == nullptr || archive_entry_filetype(member) != AE_IFREG || archive_entry_hardlink(member) != nullptr)
    return "";
  return std::string_view(name).starts_with("./") ? name + 2 : name;
}

std::string file_name_of(const std::string& name) { return name.substr(name.rfind('/') + 1); }

// What an operating system or a publisher adds beside the data.
bool is_incidental(const std::string& name) {
  const std::string file = lower_case(file_name_of(name));
  const auto starts = [&](std::string_view word) { return file.starts_with(word); };
  return name.starts_with("__MACOSX/") || std::ranges::any_of(std::array{".", "readme", "license", "licence"}, starts);
}

// Also with a further extension of compression, as in "matrix.mtx.gz".
bool is_named_like_a_matrix(const std::string& name) {
  std::filesystem::path path = lower_case(name);
  const auto ends_in = [&](std::initializer_list<const char*> endings) {
    return std::ranges::count(endings, path.extension()) > 0;
  };
  if (ends_in({".gz", ".bz2", ".xz", ".zst"})) path.replace_extension();
  return ends_in({".mtx", ".npy", ".npz", ".csv", ".tsv"});
}

bool starts_like_a_matrix(ArchiveReader& member) {
  std::string start(16, ' ');
  member.read(std::as_writable_bytes(std::span(start)));
  return start.starts_with("\x93NUMPY") || lower_case(start).starts_with("%%matrixmarket");
}

std::string listing_of(std::vector<std::string> names) {
  const std::size_t more = minus_or_zero(names.size(), members_shown);
  names.resize(names.size() - more);
  for (std::string& name : names) name = printable(name);
  return more > 0 ? fmt::format("{} and {} more", join(names), more) : join(names);
}

std::string the_only(const std::vector<std::string>& names) {
  if (names.size() == 1) return names.front();
  if (names.empty()) throw InputError("the archive has no file that could be a matrix; pack one into it");
  throw InputError(fmt::format("the archive has {} that could be the matrix: {}; choose one with --member NAME",
                               format_count(names.size(), "file"), listing_of(names)));
}

// By its path, its file name or its key in a .npz file. For an archive within this one, that may follow a slash.
std::string find_among(const std::vector<std::string>& names, std::optional<std::string>& wanted) {
  const std::string given = std::exchange(wanted, std::nullopt).value_or("");
  std::vector<std::string> found = names;
  std::erase_if(found, [&](const std::string& name) {
    return name != given + ".npy" && "./" + name != given && !name.ends_with("/" + given);
  });
  if (!found.empty()) return the_only(found);
  for (const std::string& name : names) {
    if (given.starts_with(name + "/")) wanted = given.substr(name.size() + 1);
    if (!wanted && names.size() == 1 && name.ends_with(".npz")) wanted = given;
    if (wanted) return name;
  }
  throw InputError(fmt::format("--member: the archive has no {}; choose from {}", quote(given), listing_of(names)));
}

}  // namespace

bool is_archive(std::string_view start) {
  using namespace std::string_view_literals;
  const std::string_view tar_mark = start.substr(std::min<std::size_t>(257, start.size()));
  return start.starts_with("PK\3\4") || start.starts_with(empty_zip_mark) || tar_mark.starts_with("ustar\0"sv) ||
         tar_mark.starts_with("ustar  \0"sv);
}

Archive::Archive(Bytes contents, std::size_t bytes_max)
    : contents_(std::move(contents)), bytes_max_(std::max(bytes_max, contents_.size())) {
  if (contents_.text().starts_with(empty_zip_mark)) return;  // which libarchive does not recognise
  ArchiveReader reader(contents_);
  while (archive_entry* member = reader.next()) {
    const std::string name = name_of_member(member);
    if (name.empty()) continue;
    names_.push_back(name);
    if (is_named_like_a_matrix(name) || (archive_entry_is_encrypted(member) == 0 && starts_like_a_matrix(reader)))
      matrices_.insert(name);
    if (names_.size() > members_max)
      throw InputError(fmt::format("the archive has more than {} files; unpack the matrix's own", members_max));
  }
  const bool has_end = contents_.text().find_last_not_of('\0') + tar_block_bytes < contents_.size();
  if (!contents_.text().starts_with("PK\3\4") && !has_end)
    throw InputError("its tar archive is truncated; copy it again");
}

bool Archive::has(std::string_view name) const { return std::ranges::count(names_, name) > 0; }

std::string Archive::choose(std::optional<std::string>& wanted, std::vector<std::string>& warnings) const {
  if (wanted && has(*wanted)) return std::exchange(wanted, std::nullopt).value_or("");
  std::vector<std::string> names = names_;
  std::erase_if(names, is_incidental);
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  if (wanted) return find_among(names, wanted);
  const auto others =
      std::ranges::stable_partition(names, [&](const std::string& name) { return matrices_.contains(name); });
  if (others.size() < names.size() && !others.empty()) {
    warnings.push_back(fmt::format("taking {} for the matrix, and not {}; --member chooses another",
                                   printable(names.front()), listing_of({others.begin(), others.end()})));
    names.erase(others.begin(), others.end());
  }
  return the_only(names);
}

// If a name comes twice, the last one counts, as when the archive is unpacked.
Bytes Archive::read(std::string_view name) {
  ArchiveReader reader(contents_);
  auto left = std::ranges::count(names_, name);
  while (archive_entry* member = reader.next()) {
    if (name_of_member(member) != name) continue;
    if (--left > 0) continue;
    if (archive_entry_is_encrypted(member) != 0) throw InputError("the archive has a password; unpack it first");
    const auto size = static_cast<std::size_t>(std::max<la_int64_t>(archive_entry_size(member), 0));
    require_expansion_within(bytes_read_ += size, bytes_max_);
    const Bytes bytes = Bytes::allocate(size + 1);  // reading on to the end also tests the checksum
    if (reader.read(bytes.span()) != size)
      throw InputError(fmt::format("{} in it has the wrong size; copy the archive again", quote(name)));
    release_pages(contents_.share());
    return bytes.slice(0, size);
  }
  throw InputError(fmt::format("the archive lacks {}; save it again", quote(name)));
}

void write_zip(std::span<const NewMember> members, const std::function<void(std::span<const std::byte>)>& write) {
  struct Target {
    decltype(write) take;
    std::exception_ptr error;
  } target{write, nullptr};
  const auto pass_on = [](archive* /*handle*/, void* given, const void* bytes, std::size_t size) -> la_ssize_t {
    Target& to = *static_cast<Target*>(given);
    try {
      to.take(std::span(static_cast<const std::byte*>(bytes), size));
      return static_cast<la_ssize_t>(size);
    } catch (...) {  // which must not pass through C
      to.error = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  const std::unique_ptr<archive, decltype(&archive_write_free)> zip(archive_write_new(), archive_write_free);
  const auto check = [&](la_ssize_t result) {
    if (target.error) std::rethrow_exception(target.error);
    if (result < 0)
      throw Error(fmt::format("libarchive cannot write a zip archive (error {})", archive_errno(zip.get())));
  };
  check(archive_write_set_format_zip(zip.get()));
  check(archive_write_zip_set_compression_store(zip.get()));
  check(archive_write_set_bytes_per_block(zip.get(), 0));
  check(archive_write_open(zip.get(), &target, nullptr, pass_on, nullptr));
  for (const auto& [name, head, body] : members) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(head.size() + body.size()));
    check(archive_write_header(zip.get(), entry.get()));
    check(archive_write_data(zip.get(), head.data(), head.size()));
    for (std::size_t done = 0; done < body.size(); done += mebibyte)  // one call takes 2 GiB at most
      check(archive_write_data(zip.get(), &body[done], std::min(mebibyte, body.size() - done)));
  }
  check(archive_write_close(zip.get()));
}

}  // namespace prorata
