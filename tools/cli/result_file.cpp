#include "tools/cli/result_file.hpp"

#include <unistd.h>

#include "base/system/paths.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "tools/cli/input_watch.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/operands.hpp"

namespace prorata::cli {
namespace {

Format checked_format(const std::string& word) {
  require_file(word, "the output");
  return output_format(word);
}

}  // namespace

std::filesystem::path output_path(const std::string& word) { return word == "-" ? "/dev/stdout" : expand_home(word); }

void require_other_file(const std::string& output, const std::string& input) {
  std::error_code missing;
  if (input != "-" && std::filesystem::equivalent(output_path(output), expand_home(input), missing))
    throw InputError(printable(output) + ": this is the input, which would be lost; write to another file");
}

void reserve_standard_output_for(const AtomicFile& file) {
  if (file.is_standard_output()) dup2(STDERR_FILENO, STDOUT_FILENO);  // `file` has a descriptor of its own
}

Output::Output(const std::string& word)
    : format(checked_format(word)),
      file(output_path(word)),
      name(file.is_standard_output() ? "standard output" : printable(word)) {
  if (format == Format::npy && file.is_terminal()) format = Format::csv;  // binary data would garble the screen
  reserve_standard_output_for(file);
  discard_on_truncation(&file);
}

Output::~Output() { discard_on_truncation(nullptr); }

void Output::commit() {
  throw_if_interrupted();
  file.commit();
}

}  // namespace prorata::cli
