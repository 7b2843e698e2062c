#include "sink/formats/foreign_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "sink/formats/number_text.hpp"
#include "sink/formats/records.hpp"

namespace prorata {
namespace {

using namespace std::string_view_literals;

struct ForeignFormat {
  std::string_view name;
  std::string_view remedy;
};

constexpr std::string_view save_sheet = "save the sheet as CSV";
constexpr ForeignFormat xlsx{"an Excel workbook (.xlsx)", save_sheet};
constexpr ForeignFormat ods{"an OpenDocument spreadsheet (.ods)", save_sheet};
constexpr ForeignFormat torch{"a PyTorch file", "convert it in Python with numpy.save('a.npy', torch.load(FILE))"};
constexpr ForeignFormat matlab{"a MATLAB .mat file", "convert it in MATLAB with writematrix(A, 'a.csv')"};
constexpr ForeignFormat hdf5{"an HDF5 file (as NetCDF-4 files are too)",
                             "convert it in Python with numpy.save('a.npy', h5py.File(FILE)[NAME])"};
constexpr ForeignFormat netcdf{"a NetCDF file",
                               "convert it in Python with numpy.save('a.npy', xarray.open_dataset(FILE)[NAME])"};
constexpr ForeignFormat feather{"a Feather (Arrow) file",
                                "convert it in Python with pandas.read_feather(FILE).to_csv('a.csv')"};
constexpr ForeignFormat rds{"an R .rds file", "convert it in R with write.csv(readRDS(FILE), 'a.csv')"};
constexpr ForeignFormat rdata{"an R .RData file", "convert it in R with load(FILE); write.csv(NAME, 'a.csv')"};
constexpr ForeignFormat stata{"a Stata .dta file", "convert it in Python with pandas.read_stata(FILE).to_csv('a.csv')"};
constexpr ForeignFormat spss{"an SPSS .sav file", "convert it in Python with pandas.read_spss(FILE).to_csv('a.csv')"};
constexpr ForeignFormat sas{"a SAS data set", "convert it in Python with pandas.read_sas(FILE).to_csv('a.csv')"};
constexpr ForeignFormat pickle{
    "a Python pickle", "if you trust it, convert it in Python with numpy.save('a.npy', pandas.read_pickle(FILE))"};
constexpr ForeignFormat safetensors{
    "a safetensors file", "convert it in Python with numpy.save('a.npy', safetensors.numpy.load_file(FILE)[NAME])"};
constexpr ForeignFormat json{"JSON or a printed list",
                             "convert it in Python with pandas.read_json(FILE).to_csv('a.csv'), adding lines=True if "
                             "each line is a record"};
constexpr ForeignFormat markup{"HTML or XML", "if it was downloaded, fetch the raw file; or save its table as CSV"};
constexpr ForeignFormat libsvm{
    "in the LIBSVM (SVMlight) format",
    "convert it in Python with scipy.io.mmwrite('a.mtx', sklearn.datasets.load_svmlight_file(FILE)[0])"};
constexpr ForeignFormat harwell_boeing{
    "a Harwell-Boeing or Rutherford-Boeing file",
    "get its Matrix Market edition, or convert it in Python with scipy.io.mmwrite('a.mtx', scipy.io.hb_read(FILE))"};

// Each signature is long enough, or has a control character, so that no table's header begins with it.
struct Signature {
  std::string_view bytes;
  ForeignFormat format;
  std::size_t offset = 0;
};

constexpr auto signatures = std::to_array<Signature>({
    {"\xd0\xcf\x11\xe0", {"an Excel workbook (.xls)", save_sheet}},
    {"MATLAB 5.0 MAT", matlab},
    {"MATLAB 7.3 MAT", matlab},
    {"\x89HDF", hdf5},
    {"CDF\1", netcdf},
    {"CDF\2", netcdf},
    {"CDF\5", netcdf},
    {"PAR1\x15", {"a Parquet file", "convert it in Python with pandas.read_parquet(FILE).to_csv('a.csv')"}},
    {"ARROW1\0"sv, feather},
    {"FEA1\0"sv, feather},
    {"\xff\xff\xff\xff",
     {"an Arrow stream", "convert it in Python with pyarrow.ipc.open_stream(FILE).read_pandas().to_csv('a.csv')"}},
    {"Obj\1", {"an Avro file", "convert it in Python with polars.read_avro(FILE).write_csv('a.csv')"}},
    {"X\n\0\0\0"sv, rds},
    {"RDX2\nX\n", rdata},
    {"RDX3\nX\n", rdata},
    {"<stata_dta>", stata},
    {"q\2\1\0"sv, stata},
    {"r\2\1\0"sv, stata},
    {"s\2\1\0"sv, stata},
    {"$FL2@(#)", spss},
    {"$FL3@(#)", spss},
    {"\0\0\0\0\xc2\xea\x81\x60"sv, sas, 8},
    {"HEADER RECORD*******", sas},
    {"\0\0\0\0{\""sv, safetensors, 4},
    {"cnumpy.core.", pickle},
    {"cnumpy._core.", pickle},
    {"\x80\2", pickle},
    {"\x80\3", pickle},
    {"\x80\4", pickle},
    {"\x80\5", pickle},
    {"SQLite format 3\0"sv,
     {"an SQLite database", "convert it with: sqlite3 -header -csv FILE 'SELECT * FROM NAME' > a.csv"}},
    {"SIMPLE  =   ", {"a FITS file", "convert it in Python with numpy.save('a.npy', astropy.io.fits.getdata(FILE))"}},
    {"%PDF-1.", {"a PDF document", "save its table as CSV"}},
    {"version https://git-lfs", {"a Git LFS pointer", "fetch the data with 'git lfs pull'"}},
    {"\x04\x22\x4d\x18", {"compressed with lz4", "unpack it with 'unlz4 FILE'"}},
    {"7z\xbc\xaf\x27\x1c", {"a 7-Zip archive", "unpack it with '7z x FILE'"}},
    {"Rar!\x1a\x07", {"a RAR archive", "unpack it with 'unrar x FILE'"}},
});

std::string describe(const ForeignFormat& format) {
  return fmt::format("it is {}, which prorata does not read; {}", format.name, format.remedy);
}

// Tells zip-based formats apart by the names of the archive's members, which are listed at its end.
std::optional<ForeignFormat> kind_of_zip(std::string_view contents) {
  const std::string_view listing = contents.substr(contents.size() - std::min(contents.size(), 4 * kibibyte));
  const auto lists = [&](std::string_view name) { return listing.find(name) != std::string_view::npos; };
  if (lists("xl/work")) return xlsx;
  if (contents.substr(0, 128).find("opendocument.spreadsheet") != std::string_view::npos) return ods;
  return lists("/data.pkl") ? std::optional(torch) : std::nullopt;
}

// A header may begin with a bracket too, as "[m],[s]" does, but the rows under it do not end with one.
bool is_json(std::string_view text) {
  text = trim(text);
  const bool is_enclosed =
      (text.starts_with('[') && text.ends_with(']')) || (text.starts_with('{') && text.ends_with('}'));
  return is_enclosed && trim(text.substr(1)).find_first_of("[{\"-0123456789") == 0;
}

// Every line is a number followed by INDEX:VALUE pairs.
bool is_libsvm(std::string_view start) {
  bool has_pairs = false;
  Records records(start.substr(0, start.rfind('\n')), ' ');
  for (Record record; records.next(record);) {
    if (!is_number(record.at(0))) return false;
    for (const Cell& cell : std::span(record.cells).subspan(1)) {
      if (cell.text.starts_with('#')) break;
      const std::size_t colon = cell.text.find(':');
      if (colon == std::string_view::npos || !read_number(cell.text.substr(colon + 1))) return false;
      if (!is_digits(cell.text.substr(0, colon)) && !cell.text.starts_with("qid:")) return false;
      has_pairs = true;
    }
  }
  return has_pairs;
}

// The third line has a type such as RUA and then the sizes, and the fourth has Fortran formats such as (16I5).
bool is_harwell_boeing(std::string_view start) {
  Record type;
  Record formats;
  Records records(start, ' ', 2);
  return records.next(type) && records.next(formats) && type.at(0).size() == 3 &&
         lower_case(type.at(0)).find_first_of("rcpiq") == 0 && is_digits(type.at(1)) && is_digits(type.at(3)) &&
         formats.at(0).starts_with('(');
}

}  // namespace

void refuse_foreign_zip(std::string_view contents) {
  const std::optional<ForeignFormat> format = contents.starts_with("PK\3\4") ? kind_of_zip(contents) : std::nullopt;
  if (format) throw InputError(describe(*format));
}

void refuse_foreign_binary(std::string_view contents) {
  for (const auto& [bytes, format, offset] : signatures) {
    if (contents.substr(std::min(offset, contents.size())).starts_with(bytes)) throw InputError(describe(format));
  }
}

void refuse_foreign_text(std::string_view text) {
  const std::string_view start = text.substr(0, 4 * kibibyte);
  const std::string opening = lower_case(trim(start).substr(0, 16));
  const auto opens = [&](std::string_view tag) { return opening.starts_with(tag); };
  if (std::ranges::any_of(std::array{"<?xml", "<!doctype", "<html", "<table"}, opens))
    throw InputError(describe(markup));
  if (is_json(text)) throw InputError(describe(json));
  if (is_libsvm(start)) throw InputError(describe(libsvm));
  if (is_harwell_boeing(start)) throw InputError(describe(harwell_boeing));
}

std::optional<std::string> remark_on_arff(std::string_view text) {
  Record first;
  if (!Records(text.substr(0, 64 * kibibyte), ' ').next(first) || lower_case(first.at(0)) != "@relation")
    return std::nullopt;
  return "it is an ARFF file, whose attributes prorata does not read; convert it in Python with "
         "pandas.DataFrame(scipy.io.arff.loadarff(FILE)[0]).to_csv('a.csv')";
}

}  // namespace prorata
