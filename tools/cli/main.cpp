#include <fmt/format.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <clocale>
#include <cstdio>
#include <left_out.hpp>

#include "base/system/process.hpp"
#include "base/text.hpp"
#include "prorata/error.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/interactive.hpp"

namespace prorata::cli {
namespace {

enum ExitStatus : std::uint8_t { done = 0, other_failure = 1, bad_input = 2, cluster_failure = 3 };

using Command = void (*)(const Options&);

void declare_reading(CLI::App* command, ReadFlags& flags) {
  const std::string group = "Reading files";
  const auto add = [&](const char* flag, ReadFlags::Values& values, const char* type, const char* description) {
    command->add_option(flag, values, description)->type_name(type)->allow_extra_args(false)->group(group);
  };
  add("--delimiter", flags.delimiter, "CHAR", "What separates cells: a character, or tab, space or none");
  add("--decimal", flags.decimal, ".|,", "The decimal mark");
  add("--header", flags.header, "yes|no", "Whether the first row names the columns");
  add("--index-column", flags.index_column, "yes|no", "Whether the first column labels the rows");
  add("--skip-lines", flags.skip_lines, "N", "Ignore the first N lines");
  add("--drop", flags.drop, "COLUMN", "Leave this column out, by name or number; may be repeated");
  add("--total-rows", flags.total_rows, "keep|drop", "What to do with rows of totals, means and the like");
  add("--missing", flags.missing, "WORD", "This stands for a missing value too; may be repeated");
  add("--fill", flags.fill, "NUMBER", "Put this in place of missing values");
  command->add_flag("--skip-incomplete", flags.skip_incomplete, "Leave out rows with missing values")
      ->group(group)
      ->excludes("--fill");
  add("--expand-to", flags.expand_to, "SIZE",
      "The most that a file may grow to when unpacked or made dense; 4GiB by default");
  add("--member", flags.member, "NAME", "Which file of an archive to read, or which array of a .npz");
}

void declare_commands(CLI::App& app, Options& options, Command& chosen) {
  const auto add = [&](const char* name, const char* description, Command command) {
    CLI::App* added = app.add_subcommand(name, description)->callback([&chosen, command] { chosen = command; });
    if (command != simulate && command != init && command != devices)
      added->add_option("-c,--cluster", options.cluster, "The cluster file; $PRORATA_CLUSTER by default")
          ->type_name("FILE");
    if (command != agent && command != dashboard) added->add_flag("--json", options.json, "Print one JSON object");
    return added;
  };

  const auto add_output = [&](CLI::App* to) {
    return to
        ->add_option("-o,--output", options.output, "A .npy, .npz, .mtx, .csv or .tsv file, or - for standard output")
        ->type_name("FILE");
  };
  const auto add_agents = [&](CLI::App* to) {
    to->add_option("--agents", options.agents, "How many local agents to start")->check(CLI::Range(1, 256));
  };
  const std::string file = "A .npy, .npz, Matrix Market or text file, perhaps in an archive, or - for standard input";

  CLI::App* command = add("multiply", "Multiply A by X; with no cluster file, on local agents", multiply);
  command->add_option("A", options.left, file + "; or @NAME for a stored matrix")->required();
  command->add_option("X", options.right, "Such a file, with a matrix or a vector; or @NAME")->required();
  add_output(command)->required()->description(
      "A .npy, .npz, .mtx, .csv or .tsv file, - for standard output, or @NAME");
  command->add_option("--memory", options.memory, "The most for this command to use; half of the machine's by default")
      ->type_name("SIZE");
  command->add_flag("--transpose", options.transpose, "Multiply by the transpose of A");
  add_agents(command);
  declare_reading(command, options.reading);
  command->footer("A value that begins with A= or X=, as in --header A=yes, is for that file alone.");

  const auto add_names = [](CLI::App* to, const char* flag, std::vector<std::string>& names, const char* description) {
    return to->add_option(flag, names, description)->type_name("NAME")->allow_extra_args(false);
  };
  const auto add_solver = [&](CLI::App* to, const char* iterations, const char* tolerance) {
    to->add_option("--iterations", options.iterations, iterations)->check(CLI::Range(1, 1'000'000'000));
    to->add_option("--tolerance", options.tolerance, tolerance)->check(CLI::Range(1e-16, 1.0));
    add_agents(to);
    declare_reading(to, options.reading);
  };

  command = add("regress", "Fit one column of a table to the others by least squares", regress);
  command->add_option("DATA", options.left, file + "; or @NAME for a stored matrix")->required();
  command
      ->add_option("--target", options.target,
                   "The column to explain, or its number if there is no header. For @NAME, a file with that column")
      ->required()
      ->type_name("COLUMN");
  add_names(command, "--categorical", options.categorical,
            "Fit each of this column's values but the first in sorted order; may be repeated")
      ->type_name("COLUMN");
  command->add_option("--ridge", options.ridge, "Add this times the squared coefficients to the squared error")
      ->type_name("NUMBER");
  command->add_option("--standard-errors", options.standard_errors, "Whether to compute them; by default unless costly")
      ->type_name("yes|no");
  command->add_option("--method", options.method, "LSQR, or gradient descent")->check(CLI::IsMember({"lsqr", "gd"}));
  add_output(command);
  add_solver(command, "The most to run; 10000 by default", "The relative gradient to reach");

  command = add("pca", "Find the principal components of a matrix, or its truncated SVD", pca);
  command->add_option("DATA", options.files, file + "; several are stacked. Or @NAME for a stored matrix")->required();
  command->add_option("-k", options.component_count, "How many components")
      ->required()
      ->check(CLI::Range(1, 1'000'000));
  add_output(command)->description("Write the scores, with a row for each of DATA's");
  command->add_option("--components", options.components, "Write the components, one in each row")->type_name("FILE");
  command->add_option("--plot", options.plot, "Draw the explained variance and the first two scores")
      ->type_name("FILE.svg|FILE.html");
  command->add_flag("--scale", options.scale, "Divide each column by its standard deviation");
  command->add_flag("--no-center", options.no_center, "Leave the columns' means in, for a truncated SVD");
  command->add_option("--seed", options.seed, "Of the random start; 0 by default")->check(CLI::NonNegativeNumber);
  command->add_option("--axis", options.axis, "0 if the files are groups of rows; 1 for columns")
      ->check(CLI::Range(0, 1));
  add_solver(command, "The most to run; 1000 by default", "The relative residual to reach; 1e-7 by default");

  command = add("agent", "Run one node's agent in the foreground", agent);
  command->add_option("--node", options.node, "Its name; by default, the node that matches this host")
      ->type_name("NAME");
  command->add_option("--keys", options.keys, "The folder of keys, in place of the cluster file's")->type_name("DIR");
  command->add_option("--state-dir", options.state, "Keep stored matrices there, so that they outlive the agent")
      ->type_name("DIR");
  command->add_flag("--attached", options.attached, "Log only warnings, and exit when standard input ends");

  command = add("init", "Write a cluster file and its keys for these machines", init);
  command->add_option("HOST", options.hosts, "NAME or NAME:PORT, with USER@ in front if ssh needs that")->required();
  command->add_option("-o,--output", options.output, "The new file; cluster.yaml by default")->type_name("FILE");

  add("check", "Validate the cluster file and describe its overlay", check);

  command = add("devices", "List this machine's GPUs and other OpenCL devices", devices);
  command->add_flag("--benchmark", options.benchmark, "Time each kernel, beside the device's bandwidth and cuBLAS");
  command->add_option("--device", options.device, "Which to time; the first by default")
      ->type_name("opencl:N")
      ->needs("--benchmark");
  command->add_option("--size", options.size, "Of the matrix to time on; 2GiB by default, if there is room")
      ->type_name("SIZE")
      ->needs("--benchmark");

  command = add("keygen", "Make the keys that are missing", keygen);
  add_names(command, "--client", options.clients, "Add this client; may be repeated");
  command->add_flag("--read-only", options.read_only, "Let it multiply, get and watch, but not change what is stored")
      ->needs("--client");

  const auto add_launch = [&](const char* name, const char* description, Command launch) {
    CLI::App* added = add(name, description, launch);
    add_names(added, "--node", options.nodes, "Only this node; may be repeated");
    added->add_option("--ssh", options.ssh, "The command that reaches other machines; $PRORATA_SSH or ssh by default")
        ->type_name("COMMAND");
    return added;
  };
  command = add_launch("up", "Start every node's agent, or have it reread the file; wait until they settle", up);
  command->add_option("--wait", options.wait_seconds, "How long to wait for that; 60 by default")->type_name("SECONDS");
  command->add_flag("--restart", options.restart,
                    "Then restart them one at a time, each when the matrices can spare it");
  command->add_flag("--install", options.install, "Copy prorata to the machines that lack it or have another version");
  add_names(command, "--archive", options.archives,
            "Copy this archive, and not this program, to machines of its kind; may be repeated")
      ->type_name("FILE")
      ->needs("--install");
  add_launch("down", "Stop every node's agent", down)
      ->add_flag("--force", options.force, "With --node, even if a stored matrix then cannot be used");
  add("drain", "Move all stored blocks off a node, so that it is safe to stop", drain)
      ->add_option("NODE", options.node, "Its name")
      ->required();
  add("obey", "What up and down run through ssh", obey)->group("");

  command = add("status", "Show every node's state and share", status);
  command->add_option("--wait", options.wait_seconds, "First wait until all are up and settled")->type_name("SECONDS");

  add("top", "Watch the cluster in the terminal", top)->add_flag("--once", options.once, "Print one report and exit");

  command = add("dashboard", "Serve a page that watches the cluster", dashboard);
  command->add_option("--listen", options.listen, "Where to serve it")->type_name("HOST:PORT")->capture_default_str();

  command = add("put", "Store a matrix on the cluster", put);
  command->add_option("NAME", options.name, "Its name")->required();
  command->add_option("FILE", options.files, file + "; several are stacked")->required();
  command->add_option("--axis", options.axis, "0 if the files, and later appends, are groups of rows; 1 for columns")
      ->check(CLI::Range(0, 1));
  command->add_flag("--transpose", options.transpose, "Also store its transpose, for a tighter error bound there");
  command
      ->add_option("--dtype", options.dtype,
                   "The type of its products; by default the input's own if it is one of these, and otherwise float64")
      ->check(CLI::IsMember({"float64", "float32", "complex128", "complex64"}));
  command->add_option("--storage", options.storage, "How its entries are held; by default as in the file")
      ->check(CLI::IsMember({"float64", "float32", "float16", "int8", "uint8"}));
  command->add_flag("--sparse", options.sparse,
                    "Hold only its non-zeros; by default if the file is sparse and that is smaller");
  command->add_flag("--dense", options.dense, "Hold all its entries")->excludes("--sparse");
  declare_reading(command, options.reading);

  command = add("append", "Add rows to a stored matrix, or columns if it was put with --axis 1", append);
  command->add_option("NAME", options.name, "Its name")->required();
  command->add_option("FILE", options.files, file)->required();
  declare_reading(command, options.reading);

  command = add("get", "Fetch a stored matrix", get);
  command->add_option("NAME", options.name, "Its name")->required();
  add_output(command)->required();
  command->add_option("--dtype", options.dtype, "The type of the entries; by default that of its products")
      ->check(CLI::IsMember({"float64", "float32", "float16", "int8", "uint8", "complex128", "complex64"}));
  command->add_option("--rows", options.rows, "Only these, as in a Python slice: 10:20, :5 or -3:")
      ->type_name("FIRST:END");

  add("ls", "List the stored matrices", ls);
  add("rm", "Remove a stored matrix", rm)->add_option("NAME", options.name, "Its name")->required();
  add("rebalance", "Lay a stored matrix out again by the present shares, repair it, and merge its segments", rebalance)
      ->add_option("NAME", options.name, "Its name")
      ->required();

  command = add("simulate", "Run a cluster, or the schemes of the papers, in virtual time", simulate);
  command->add_option("SCENARIO", options.left, "A YAML file")->required();
  command->add_option("--report", options.report, "Write a page with plots")->type_name("FILE.html");
  command->add_option("--traces", options.traces, "Write a row for each job")->type_name("FILE.csv");
  command->add_option("--seed", options.seed, "In place of the scenario's")->check(CLI::NonNegativeNumber);
  command->add_option("--repetitions", options.repetitions, "In place of the scenario's")
      ->check(CLI::Range(1, 1'000'000));
}

// The environment supplies only what no flag has decided. CLI11's envname() cannot do this: it also applies to the
// commands that were not chosen, and they share `options` with the one that was.
void take_defaults_from_environment(const CLI::App& command, Options& options) {
  const auto is_given = [&](const char* flag) {
    const CLI::Option* option = command.get_option_no_throw(flag);
    return option != nullptr && option->count() > 0;
  };
  if (!is_given("--cluster") && !is_given("--agents"))
    options.cluster = environment_variable("PRORATA_CLUSTER").value_or("");
  if (!is_given("--ssh")) options.ssh = environment_variable("PRORATA_SSH").value_or(options.ssh);
}

std::string usage_error(const CLI::App& app, const CLI::ParseError& error) {
  if (!app.get_subcommands().empty()) {
    return fmt::format("{}; see 'prorata {} --help'", printable(error.what()),
                       app.get_subcommands().front()->get_name());
  }
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (!command->get_group().empty()) names.push_back(command->get_name());
  }
  const std::vector<std::string> words = app.remaining();
  if (words.empty()) return "name a command: " + join(names);
  const std::optional<std::string> near = nearest(words.front(), names);
  return fmt::format("{} is not a command; {}", quote(words.front()),
                     near ? "did you mean '" + *near + "'?" : "choose from " + join(names));
}

// Each link takes several descriptors, and a sink has two links to every node.
void allow_many_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void run(int argc, char** argv) {
  CLI::App app("Multiplies matrices on mismatched, unreliable machines, with no scheduler.", "prorata");
  app.set_version_flag("--version", "prorata " PRORATA_VERSION PRORATA_LEFT_OUT);
  app.require_subcommand(1);
  Options options;
  options.argv = argv;
  Command chosen = nullptr;
  declare_commands(app, options, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    throw InputError(usage_error(app, error));
  }
  take_defaults_from_environment(*app.get_subcommands().front(), options);
  allow_many_descriptors();
  static_cast<void>(std::setlocale(LC_CTYPE, ""));  // NOLINT(concurrency-mt-unsafe): for the widths of characters
  chosen(options);
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output: " + system_error_text(errno));
}

ExitStatus fail(const char* why, ExitStatus status) noexcept {
  end_if_interrupted();
  static_cast<void>(std::fflush(stdout));
  // NOLINTNEXTLINE(cert-err33-c): there is nowhere else to say it
  std::fprintf(stderr, are_errors_journalled() ? "<3>%s\n" : "prorata: %s\n", why);
  return status;
}

}  // namespace

const std::string& Options::cluster_file() const {
  if (!cluster.empty()) return cluster;
  if (agents > 0) throw InputError("this needs a cluster, and --agents starts empty local agents instead; drop it");
  throw InputError("this needs a cluster file; give -c FILE, or leave -c out and set PRORATA_CLUSTER");
}

}  // namespace prorata::cli

int main(int argc, char** argv) {
  using namespace prorata;
  try {
    cli::run(argc, argv);
    return cli::done;
  } catch (const InputError& error) {
    return cli::fail(error.what(), cli::bad_input);
  } catch (const ClusterError& error) {
    return cli::fail(error.what(), cli::cluster_failure);
  } catch (const std::bad_alloc&) {
    return cli::fail("out of memory; free some, or split the job", cli::other_failure);
  } catch (const std::exception& error) {
    return cli::fail(error.what(), cli::other_failure);
  }
}
