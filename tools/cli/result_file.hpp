#pragma once

#include <filesystem>
#include <string>

#include "base/system/atomic_file.hpp"
#include "prorata/client.hpp"
#include "sink/formats/matrix_file.hpp"
#include "sink/formats/npy.hpp"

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
  [[nodiscard]] bool takes_tiles() const { return format == Format::npy && file.can_seek(); }
  // Empties the file for tiles of a matrix like `whole`. Fails now, rather than after hours, if the disk is too full.
  NpyTileWriter start_tiles(const MatrixView& whole, const std::vector<std::size_t>& shape, bool is_by_columns = false);

  Format format;
  AtomicFile file;
  std::string name;  // for messages
};

// Rows of a stored matrix on their way to an output. They go to a .npy file as they arrive, and otherwise wait in
// memory.
struct Fetched {
  void fetch(Client& client, const StoredMatrix& stored, Storage type, Range rows, Output& output,
             bool is_sparse = false);
  void write_rest(Output& output) const;

  Report report;
  MatrixView view;  // without data if it is in the file already
  Bytes entries;
  std::optional<SparseMatrix> sparse;  // in place of `entries`
};

}  // namespace prorata::cli
