#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "sink/client/temporary_matrix.hpp"
#include "sink/solvers/summary.hpp"
#include "tools/cli/file_pieces.hpp"
#include "tools/cli/operands.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/pca_plot.hpp"
#include "tools/cli/result_file.hpp"
#include "tools/cli/solving.hpp"

namespace prorata::cli {
namespace {

std::string title_of(const std::vector<std::string>& files) {
  const std::string first = describe_input(files.front());
  return files.size() == 1 ? first : fmt::format("{} and {}", first, format_count(files.size() - 1, "more file"));
}

// The files to write. They are opened before the work, so that a bad path fails early.
class PcaOutputs {
 public:
  explicit PcaOutputs(const Options& options) {
    std::set<std::filesystem::path> taken;
    for (const std::string& output : {options.output, options.components, options.plot}) {
      if (output.empty()) continue;
      for (const std::string& input : options.files) require_other_file(output, input);
      if (!taken.insert(std::filesystem::absolute(output_path(output)).lexically_normal()).second)
        throw InputError(printable(output) + ": two of the results would go there; give each a file of its own");
    }
    if (!options.output.empty()) scores_.emplace(options.output);
    if (!options.components.empty()) components_.emplace(options.components);
    if (options.plot.empty()) return;
    const std::string extension = lower_case(std::filesystem::path(options.plot).extension().string());
    if (extension != ".svg" && extension != ".html")
      throw InputError(fmt::format("--plot: {} has no known extension; make it .svg or .html", quote(options.plot)));
    is_page_ = extension == ".html";
    plot_.emplace(output_path(options.plot));
  }

  // Nothing is replaced until all is written.
  void save(const Pca& found, const std::string& title) {
    const auto write = [](Output& output, const Matrix& matrix) {
      write_matrix(output.file, output.format, matrix.view(), {matrix.rows, matrix.columns});
    };
    if (scores_) write(*scores_, found.scores);
    if (components_) write(*components_, found.components);
    if (plot_) plot_->write(is_page_ ? pca_page(found, title) : pca_drawing(found, title));
    throw_if_interrupted();
    if (scores_) scores_->file.commit();
    if (components_) components_->file.commit();
    if (plot_) plot_->commit();
  }

 private:
  std::optional<Output> scores_;
  std::optional<Output> components_;
  std::optional<AtomicFile> plot_;
  bool is_page_ = false;
};

// The warnings of reading the files go to `warnings`.
Pca find_components(const Options& options, std::vector<std::string>& warnings) {
  std::optional<FilePieces> pieces;
  if (options.files.size() > 1 || !is_stored(options.files.front())) {
    for (const std::string& path : options.files) require_file(path, "one of several files");
    ReadOptions reading = options_for(options.reading);
    reading.is_for_fit = true;
    pieces.emplace(options, std::move(reading), options.axis, false);
  }
  Client client = pieces ? connect_or_start(options) : Client::connect(options.cluster_file());
  std::optional<Interactive> interactive(std::in_place, client);
  PcaOptions chosen{.components = options.component_count,
                    .center = !options.no_center,
                    .scale = options.scale,
                    .seed = options.seed.value_or(0),
                    .solver = solver_options(options, interactive, "residual")};
  const auto analyse = [&](const StoredMatrix& stored) {
    try {
      return prorata::pca(client, stored, chosen);
    } catch (const NotFound&) {
      throw;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", title_of(options.files), error.what()));
    }
  };
  if (!pieces) {
    Pca found;
    retry_if_replaced([&] { found = analyse(client.open(bare_name(options.files.front()))); });
    return found;
  }
  const auto put = [&](const std::string& name) {
    StoredMatrix stored = pieces->put(client, name, {.axis = options.axis});
    warnings = pieces->warnings();
    if (pieces->names().size() == stored.info().columns) chosen.solver.names = pieces->names();
    return stored;
  };
  return with_temporary(client, "pca", put, analyse);
}

}  // namespace

void pca(const Options& options) {
  require_one_place_to_run(options);
  PcaOutputs outputs(options);
  std::vector<std::string> warnings;
  const Pca found = find_components(options, warnings);
  outputs.save(found, title_of(options.files));
  if (options.json) {
    print_with_report({{"singular_values", found.singular_values},
                       {"explained_variance", found.explained_variance},
                       {"explained_variance_ratio", found.explained_variance_ratio},
                       {"residuals", found.residuals},
                       {"shape", {found.scores.rows, found.components.columns}}},
                      found.report, warnings);
  } else {
    fmt::print("{}", format_summary(summary_of(found)));
  }
  warn(found.report.warnings);
}

}  // namespace prorata::cli
