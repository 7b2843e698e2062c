#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/table.hpp"
#include "base/text.hpp"
#include "compute/accelerator/devices.hpp"
#include "config/machine.hpp"
#include "config/units.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/interactive.hpp"
#include "tools/cli/output.hpp"
#include "tools/devices/benchmark.hpp"

namespace prorata::cli {
namespace {

using monitor::Json;

Json device_json(const DeviceInfo& device) {
  return {{"device", device.id},     {"name", device.name},     {"kind", device.kind},
          {"driver", device.driver}, {"memory", device.memory}, {"float64", device.has_float64}};
}

void print_devices(bool as_json) {
  Json listed = Json::array();
  std::vector<Row> rows{{"device", "name", "kind", "memory", "float64", "driver"}};
  for (const DeviceInfo& device : list_devices()) {
    listed.push_back(device_json(device));
    rows.push_back({device.id, device.name, device.kind, format_bytes(device.memory), device.has_float64 ? "yes" : "no",
                    device.driver});
  }
  if (as_json) {
    print_json({{"devices", listed}});
  } else {
    fmt::print("{}", listed.empty() ? "OpenCL finds no devices\n" : format_table("<<<><<", rows));
  }
}

std::size_t benchmark_bytes(const Options& options, const Accelerator& accelerator) {
  if (options.size.empty()) return std::min({2048 * mebibyte, accelerator.budget() / 4, usable_memory() / 4});
  const std::size_t bytes = parse_size(options.size);
  const std::size_t most = std::min(accelerator.budget(), usable_memory()) / 2;
  if (bytes < mebibyte || bytes > most)
    throw InputError(fmt::format("--size must be from 1 MiB to {} on this device", format_bytes(most)));
  return bytes;
}

// The table and the JSON of a benchmark.
class KernelReport {
 public:
  explicit KernelReport(double bandwidth) : bandwidth_(bandwidth) {}

  void add(const benchmark::KernelCase& of, const benchmark::KernelTime& time) {
    kernels_.push_back({{"storage", name_of(of.storage)},
                        {"dtype", name_of(of.precision)},
                        {"sparse", of.is_sparse},
                        {"transposed", of.is_transposed},
                        {"columns", of.columns},
                        {"bytes", time.bytes},
                        {"flops", time.flops},
                        {"seconds", time.seconds},
                        {"cublas_seconds", time.cublas_seconds ? Json(*time.cublas_seconds) : Json()}});
    rows_.push_back({fmt::format("{}{}", of.is_sparse ? "sparse " : "", name_of(of.storage)),
                     of.is_transposed ? "A' X" : "A X", name_of(of.precision), std::to_string(of.columns),
                     format_seconds(time.seconds), fmt::format("{:.0f}", time.flops / time.seconds / 1e9),
                     format_percent(time.bytes / time.seconds / bandwidth_),
                     time.cublas_seconds ? fmt::format("{:.2f}", time.seconds / *time.cublas_seconds) : "-"});
  }

  void print(const DeviceInfo& device, bool as_json) const {
    if (as_json) {
      Json json = device_json(device);
      json.update({{"bandwidth", bandwidth_}, {"kernels", kernels_}});
      print_json(json);
      return;
    }
    fmt::print("{}\n{} ({}) has a bandwidth of {:.0f} GB/s\n", format_table("<<<>>>>>", rows_), device.id, device.name,
               bandwidth_ / 1e9);
  }

 private:
  double bandwidth_;
  Json kernels_ = Json::array();
  std::vector<Row> rows_{{"A", "product", "dtype", "columns", "time", "GFLOP/s", "of bandwidth", "time / cuBLAS"}};
};

void run_benchmark(const Options& options) {
  const std::optional<std::size_t> index = parse_device(options.device);
  if (!index) throw InputError("this times only OpenCL devices; give --device opencl:N");
  Accelerator accelerator(open_device(*index), std::nullopt);
  const std::size_t bytes = benchmark_bytes(options, accelerator);
  std::optional<benchmark::Cublas> cublas;
  try {
    cublas.emplace(accelerator.info().name);
  } catch (const InputError& error) {
    warn(std::array{fmt::format("there is no cuBLAS to compare with: {}", error.what())});
  }
  if (!accelerator.runtime().has_gemm()) warn(std::array{std::string(without_gemm_warning)});
  KernelReport report(benchmark::measure_bandwidth(accelerator.runtime(), bytes));
  {
    StatusLine line;
    const std::vector<benchmark::KernelCase> cases = benchmark::kernel_cases();
    for (std::size_t i = 0; i < cases.size(); ++i) {
      line.show(Activity{.phase = "timing", .fraction = real(i) / real(cases.size())});
      if (const auto time = time_kernel(accelerator, cublas ? &*cublas : nullptr, cases[i], bytes))
        report.add(cases[i], *time);
    }
  }
  report.print(accelerator.info(), options.json);
}

}  // namespace

void devices(const Options& options) { options.benchmark ? run_benchmark(options) : print_devices(options.json); }

}  // namespace prorata::cli
