#include "sink/formats/matrix_file.hpp"

#include <fmt/format.h>

#include <map>
#include <numeric>

#include "base/system/files.hpp"
#include "base/system/paths.hpp"
#include "base/text.hpp"
#include "compute/kernels/elements.hpp"
#include "compute/kernels/storage.hpp"
#include "prorata/error.hpp"
#include "sink/formats/columns.hpp"
#include "sink/formats/delimited.hpp"
#include "sink/formats/foreign_formats.hpp"
#include "sink/formats/matrix_market.hpp"
#include "sink/formats/missing_banner.hpp"
#include "sink/formats/npy.hpp"
#include "sink/formats/npy_header.hpp"
#include "sink/formats/npz.hpp"
#include "sink/formats/packed/compression.hpp"
#include "sink/formats/sparse_array.hpp"
#include "sink/formats/text_encoding.hpp"

namespace prorata {
namespace {

Array with_place(const std::string& name, const std::function<Array()>& parse) {
  const std::string place = name + ": ";
  try {
    Array array = parse();
    for (std::string& warning : array.warnings) warning.insert(0, place);
    return array;
  } catch (const InputError& error) {
    throw InputError(place + error.what());
  } catch (const std::bad_alloc&) {
    throw InputError(place + "this machine lacks the memory to read it; save it as .npy, which is read in place");
  }
}

Array as_asked(Array array, const ReadOptions& options) {
  const bool is_dense = array.is_vector;
  array = drop_columns(std::move(array), options.drop);
  return is_dense ? made_dense(std::move(array), options.expand_to) : array;
}

Array parse_unpacked(const Bytes& contents, const ReadOptions& options, std::string_view file_name) {
  if (is_npy(contents.text())) return as_asked(parse_npy(contents), options);
  const Bytes text = as_text(contents);
  if (is_matrix_market(text.text())) return as_asked(parse_matrix_market(text.text(), options.expand_to), options);
  return parse_table(text.text(), options, file_name, [&] { return DelimitedReader(text.text(), options).read(); });
}

}  // namespace

bool is_packed(std::string_view start) { return !is_npy(start) && (is_compressed(start) || is_archive(start)); }

Array drop_columns(Array array, const std::vector<std::string>& drop) {
  if (drop.empty()) return array;
  if (array.view.rows == 0) throw InputError("--drop: it has no rows to drop anything from; leave the flag out");
  std::vector<std::size_t> kept(array.view.columns);
  std::iota(kept.begin(), kept.end(), 0);
  std::vector<std::string> numbers(kept.size());
  for (const std::size_t column : kept) numbers[column] = array.name_of_column(column);
  kept = without_dropped(std::move(kept), numbers, drop);
  if (kept.empty()) throw InputError("--drop: that leaves no column; drop fewer");
  for (const std::size_t column : kept) array.names.push_back(numbers[column]);
  if (array.view.sparse) {
    HeldView rest = sparse_columns_of(array.view, kept);
    array.view = rest.view;
    array.owner = std::move(rest.owner);
    return array;
  }
  const Matrix copy = copy_of(array.view.transposed(), kept);
  const std::optional<Storage> storage = array.view.storage;
  array.view = copy.view().transposed();
  array.view.storage = storage;  // which still holds all of the values
  array.view.convert = loader_of(storage_of(copy.precision));
  array.owner = copy.data;
  return array;
}

Array parse_table(std::string_view text, const ReadOptions& options, std::string_view file_name,
                  const std::function<Array()>& parse) {
  // --delimiter or --skip-lines says that the text is a table, so no other format is suspected.
  if (options.delimiter || options.skip_lines > 0) return parse();
  refuse_foreign_text(text);
  const std::optional<std::string> arff = remark_on_arff(text);
  const std::optional<std::string> doubt = arff ? arff : check_for_missing_banner(text, file_name);
  try {
    Array table = parse();
    if (doubt) table.warnings.push_back(*doubt);
    return table;
  } catch (const InputError&) {
    if (arff) throw InputError(*arff);
    throw;
  }
}

Array parse_matrix(const Bytes& contents, const ReadOptions& options, std::string_view file_name) {
  constexpr std::size_t layers_max = 4;  // as in matrix.mtx.gz within a .tar.gz, and one more
  Bytes bytes = contents;
  std::optional<std::string> wanted = options.member;
  std::optional<std::string> member;
  std::vector<std::string> warnings;
  const auto with_warnings = [&](Array array) {
    array.warnings.insert(array.warnings.begin(), warnings.begin(), warnings.end());
    return array;
  };
  for (std::size_t layer = 0; is_packed(bytes.text()); ++layer) {
    if (layer == layers_max) throw InputError("it is packed too many times over; unpack it first");
    if (is_compressed(bytes.text())) {
      bytes = decompressed(bytes, options.expand_to);
      continue;
    }
    refuse_foreign_zip(bytes.text());
    Archive archive(bytes, options.expand_to);
    if (is_sparse_npz(archive)) return with_warnings(as_asked(parse_sparse_npz(archive, options.expand_to), options));
    member = archive.choose(wanted, warnings);
    bytes = archive.read(*member);
  }
  if (!member) return parse_unpacked(bytes, options, file_name);
  return with_warnings(with_place(printable(*member), [&] { return parse_unpacked(bytes, options, *member); }));
}

InputFile open_input(const std::string& path, void (*check)()) {
  return path == "-" ? open_standard_input(check) : open_file(expand_home(path), check);
}

Array with_file_name(const std::string& path, const std::function<Array()>& parse) {
  return with_place(describe_input(path), parse);
}

std::string describe_input(const std::string& path) { return path == "-" ? "standard input" : printable(path); }

Format output_format(const std::string& path) {
  static const std::map<std::string, Format> known{{"", Format::npy},     {".npy", Format::npy}, {".npz", Format::npz},
                                                   {".mtx", Format::mtx}, {".csv", Format::csv}, {".tsv", Format::tsv}};
  const auto found = known.find(lower_case(std::filesystem::path(path).extension().string()));
  if (found != known.end()) return found->second;
  throw InputError(fmt::format("{}: the output's extension chooses its format; make it .npy, .npz, .mtx, .csv or .tsv",
                               printable(path)));
}

void require_format_for(Format format, bool is_complex) {
  if (is_complex && (format == Format::csv || format == Format::tsv))
    throw InputError("the result is complex, which delimited text cannot hold; write it to a .npy, .npz or .mtx file");
}

void write_matrix(AtomicFile& file, Format format, const MatrixView& matrix, const std::vector<std::size_t>& shape) {
  require_format_for(format, matrix.is_complex);
  const MatrixView view = shape.size() == 1 && matrix.rows == 1 ? matrix.transposed() : matrix;
  switch (format) {
    case Format::npy: write_npy(file, matrix, shape); break;
    case Format::npz: write_dense_npz(file, matrix, shape); break;
    case Format::mtx: write_matrix_market(file, view); break;
    case Format::csv: write_delimited(file, view, ','); break;
    case Format::tsv: write_delimited(file, view, '\t'); break;
  }
}

}  // namespace prorata
