// Times one thread's products of stored blocks beside OpenBLAS on the same matrix, expanded beforehand.
// usage: kernel_benchmark [DEPTH [COLUMNS...]]. $TARGET can name another instruction set, such as AVX2, and $ONLY
// can pick lines, as in "int8/float32 float64/float64".

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/invariant.hpp"
#include "base/numbers.hpp"
#include "base/statistics.hpp"
#include "base/system/process.hpp"
#include "base/time.hpp"
#include "compute/blocks/sample_work.hpp"
#include "compute/kernels/simd/simd.hpp"
#include "compute/kernels/storage.hpp"

namespace prorata {
namespace {

constexpr int sittings = 5;

double seconds_of(const std::function<void()>& action) {
  const Instant started = std::chrono::steady_clock::now();
  action();
  return to_seconds(std::chrono::steady_clock::now() - started);
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return quantile(values, 0.5);
}

void multiply_by_blas(const Batch& batch) {
  with_element_type(batch.x.precision, [&]<typename T> {
    const Matrix& x = batch.x;
    cpu_device().product(Strided<const T>{batch.blocks.front().as<T>(), batch.result.rows, x.rows},
                         {x.elements<T>(), x.rows, x.columns},
                         {batch.result.elements<T>(), batch.result.rows, x.columns}, false);
  });
}

// memchr() reads every byte, as fast as the C library can.
double read_bandwidth() {
  const std::vector<char> bytes(512 * mebibyte, 1);
  std::vector<double> seconds(sittings);
  for (double& time : seconds)
    time = seconds_of([&] { invariant(std::memchr(bytes.data(), 0, bytes.size()) == nullptr); });
  return real(bytes.size()) / median_of(seconds);
}

// How many times faster than BLAS each width of X is. The two take turns, so that they meet the same noise.
std::string gains(Storage storage, Precision precision, std::size_t depth, std::span<const std::size_t> widths) {
  const std::size_t rows_max = std::max<std::size_t>(64 * mebibyte / depth, 16);  // beyond most caches, even for int8
  Batch ours = sample_batch(storage, precision, rows_max, depth, 1);
  Batch theirs = sample_batch(storage_of(precision), precision, rows_max, depth, 1);
  std::string line;
  for (const std::size_t columns : widths) {
    // Arithmetic bounds a wide product, so fewer rows show as much.
    const std::size_t rows =
        std::max(rows_max / std::max<std::size_t>(columns / 16, 1), std::min<std::size_t>(rows_max, 1024));
    ours.x = theirs.x = sample_batch(storage, precision, 1, depth, columns).x;
    ours.result = theirs.result = zero_matrix(precision, rows, columns);
    const Batch as_kept = as_in_a_job(ours);
    std::vector<double> ratios(sittings);
    for (double& ratio : ratios)
      ratio = seconds_of([&] { multiply_by_blas(theirs); }) / seconds_of([&] { multiply(as_kept); });
    line += fmt::format("{:6.2f}", median_of(ratios));
  }
  return line;
}

void print_table(std::size_t depth, std::span<const std::size_t> widths) {
  fmt::print("depth {}, {} kernels beside OpenBLAS's {}; memory is read at {:.1f} GB/s\n{:20}", depth,
             simd_target_name(), blas_kernel_name(), read_bandwidth() / 1e9, "gain at columns");
  for (const std::size_t columns : widths) fmt::print("{:6}", columns);
  fmt::print("\n");
  for (const Precision precision : {Precision::float64, Precision::float32}) {
    for (const Storage storage : all_storages) {
      const std::string name = fmt::format("{}/{}", name_of(storage), name_of(precision));
      if ((" " + environment_variable("ONLY").value_or(name)).find(" " + name) != std::string::npos)
        fmt::print("{:7} in {:9}{}\n", name_of(storage), name_of(precision), gains(storage, precision, depth, widths));
    }
  }
}

}  // namespace
}  // namespace prorata

int main(int argc, char** argv) try {
  using namespace prorata;
  use_single_threaded_blas();
  std::vector<std::size_t> widths;
  for (int i = 2; i < argc; ++i) widths.push_back(std::stoul(argv[i]));
  if (widths.empty()) widths = {1, 2, 4, 8, 16, 32, 64, 128, 512};
  const std::string target = environment_variable("TARGET").value_or(simd_target_name());
  simd::for_each_target([&] {
    if (simd_target_name() == target) print_table(argc > 1 ? std::stoul(argv[1]) : 4096, widths);
  });
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
