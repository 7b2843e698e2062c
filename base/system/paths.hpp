#pragma once

#include <filesystem>

namespace prorata {

// Replaces a leading `~` or `~USER` by that home folder, for paths that no shell has seen: those in files, in
// variables, after `--flag=` and in calls to the library. As in a shell, the path stays as it is if there is no such
// user, so that a file may still be called `~draft.csv`.
std::filesystem::path expand_home(const std::filesystem::path& path);

}  // namespace prorata
