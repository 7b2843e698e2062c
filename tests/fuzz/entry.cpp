// libFuzzer's way in. $FUZZ_TARGET names the target, and the last argument is the corpus, which gets the seeds.

#include <cstdint>
#include <fstream>

#include "base/system/process.hpp"
#include "compute/kernels/device.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

const prorata::fuzz::Target& target() {
  static const auto& chosen = prorata::fuzz::targets().at(prorata::environment_variable("FUZZ_TARGET").value_or(""));
  return chosen;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer declares them
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  prorata::use_single_threaded_blas();
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!is_directory(corpus)) return 0;  // one input is being replayed
  int count = 0;
  for (const std::string& seed : target().seeds()) std::ofstream(corpus / ("seed-" + std::to_string(++count))) << seed;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  target().run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t size_max);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t size_max,
                                               unsigned seed) {
  prorata::Random random(seed);
  if (target().mutate == nullptr || random.chance(0.25)) return LLVMFuzzerMutate(data, size, size_max);
  const std::string changed = target().mutate({data, data + size}, random);
  return changed.copy(reinterpret_cast<char*>(data), size_max);
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
