#pragma once

#include <filesystem>
#include <string>

#include "base/system/atomic_file.hpp"
#include "sink/formats/matrix_file.hpp"

// The files that commands write their results to. All throw InputError.
namespace prorata::cli {

// The path for an output as it was typed: `-` is standard output, and `~` the home folder.
std::filesystem::path output_path(const std::string& word);

void require_other_file(const std::string& output, const std::string& input);

// If `file` is standard output, whatever else the command prints goes to standard error from now on.
void reserve_standard_output_for(const AtomicFile& file);

// The file for a resulting matrix. Construct it before the work, so that a bad path fails early.
struct Output {
  explicit Output(const std::string& word);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void commit();  // throws if the user has interrupted

  Format format;
  AtomicFile file;
  std::string name;  // for messages
};

}  // namespace prorata::cli
