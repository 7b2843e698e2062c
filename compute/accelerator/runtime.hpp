#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <variant>

#include "compute/kernels/device.hpp"
#include "prorata/error.hpp"

namespace prorata {

struct DeviceInfo {
  std::string id;  // as in a cluster file, such as "opencl:0"
  std::string name;
  std::string kind;  // "GPU", "CPU" or "other"
  std::string driver;
  std::size_t memory = 0;
  std::size_t buffer_bytes_max = 0;
  bool is_in_host_memory = false;  // as an integrated GPU is
  bool has_float64 = false;
  bool has_atomics = false;  // on 64-bit integers
};

// The device can still be used after this. After any other Error from it, it cannot.
class DeviceMemoryError : public Error {
 public:
  using Error::Error;
};

// Memory on a device. Kernels that were launched with it still finish if it is dropped.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
};
using DeviceBuffer = std::shared_ptr<const DeviceMemory>;

// All that an Accelerator needs of a driver and its BLAS. Kernels run in the order of their launch, and the calls that
// launch them do not wait. One thread may call allocate() and write() on the stream `copies`, while another makes all
// the other calls.
class Runtime {
 public:
  enum class Stream : std::uint8_t { kernels, copies };
  using Argument = std::variant<DeviceBuffer, std::uint64_t>;
  static constexpr std::size_t work_group = 64;  // work-items

  // A row-major matrix within a buffer. The offset and the stride count elements.
  struct Operand {
    DeviceBuffer buffer;
    std::size_t offset = 0;
    std::size_t stride = 0;
  };
  // c = factor * a x, or with `adds`, c += factor * a x. `rows` and `columns` are those of c.
  struct Gemm {
    Operand a;
    Operand x;
    Operand c;
    std::size_t rows = 0;
    std::size_t depth = 0;
    std::size_t columns = 0;
    double factor = 1;
    bool transposes_a = false;
    bool adds = false;
  };

  virtual ~Runtime() = default;

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;
  [[nodiscard]] virtual DeviceBuffer allocate(std::size_t bytes) = 0;
  // Copies adjacent rows to places that are `pitch` bytes apart, and waits for that.
  virtual void write(Stream stream, const RowRun& rows, const DeviceBuffer& to, std::size_t offset,
                     std::size_t pitch) = 0;
  virtual void clear(const DeviceBuffer& buffer, std::size_t bytes) = 0;
  // Runs a kernel of kernels.cl on so many work-items, rounded up to whole work-groups.
  virtual void launch(Precision precision, const std::string& kernel, std::size_t items,
                      std::initializer_list<Argument> arguments) = 0;
  [[nodiscard]] virtual bool has_gemm() const = 0;
  using Scratch = std::function<DeviceBuffer(std::size_t bytes)>;
  virtual void gemm(Precision precision, const Gemm& product, const Scratch& scratch) = 0;
  // These two wait for all that was launched.
  virtual void read(const DeviceBuffer& from, std::span<std::byte> to) = 0;
  virtual void finish() = 0;
};

// What the host and kernels.cl must agree on. A Runtime compiles the source with these definitions.
namespace kernel_layout {
inline constexpr std::size_t alignment = 32;      // in bytes, of the rows that can be read by vector loads
inline constexpr std::size_t rows_at_once = 4;    // for each work-item
inline constexpr std::size_t terms_max = 256;     // that a work-item adds up in turn, which bounds its rounding error
inline constexpr std::size_t slices_max = 32;     // the same for adding up partial results
inline constexpr std::size_t low_limb_bits = 31;  // of a fixed-point sum in float64
inline constexpr int exponent_bias = 1100;        // beyond the exponent of any double

constexpr std::size_t group_entries(Precision precision) { return alignment / size_of(precision); }
constexpr std::size_t limbs(Precision precision) { return precision == Precision::float64 ? 2 : 1; }

std::string source();
std::string definitions(Precision precision);  // as compiler options
}  // namespace kernel_layout

}  // namespace prorata
