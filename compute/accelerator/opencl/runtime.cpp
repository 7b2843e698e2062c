#include <fmt/format.h>

#include <array>
#include <map>

#include "base/text.hpp"
#include "compute/accelerator/opencl/library.hpp"

namespace prorata::opencl {
namespace {

// Calls one of the functions that return a new object, and report through their last parameter.
template <typename Handle>
Owned<Handle> create(std::string_view action, cl_int (*release)(Handle), auto function, auto... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> made(function(arguments..., &status), release);
  check(status, action);
  return made;
}

struct Memory final : DeviceMemory {
  explicit Memory(Owned<cl_mem> own) : handle(std::move(own)) {}

  Owned<cl_mem> handle;
};

cl_mem handle_of(const DeviceBuffer& buffer) { return dynamic_cast<const Memory&>(*buffer).handle.get(); }

bool can_load_clblast() {
  try {
    clblast();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

class OpenClRuntime final : public Runtime {
 public:
  OpenClRuntime(cl_device_id device, DeviceInfo info)
      : device_(device),
        info_(std::move(info)),
        context_(create("be opened", PRORATA_CL(clReleaseContext), PRORATA_CL(clCreateContext), nullptr, 1U, &device_,
                        nullptr, nullptr)),
        kernels_queue_(new_queue()),
        copies_queue_(new_queue()) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  [[nodiscard]] DeviceBuffer allocate(std::size_t bytes) override {
    return std::make_shared<Memory>(create("allocate memory", PRORATA_CL(clReleaseMemObject),
                                           PRORATA_CL(clCreateBuffer), context_.get(), cl_mem_flags{CL_MEM_READ_WRITE},
                                           bytes, nullptr));
  }

  void write(Stream stream, const RowRun& rows, const DeviceBuffer& to, std::size_t offset,
             std::size_t pitch) override {
    cl_command_queue queue = (stream == Stream::copies ? copies_queue_ : kernels_queue_).get();
    if (pitch == rows.stride) {
      check(PRORATA_CL(clEnqueueWriteBuffer)(queue, handle_of(to), CL_TRUE, offset, rows.rows * pitch, rows.start, 0,
                                             nullptr, nullptr),
            "take a copy");
    } else {
      const std::array<std::size_t, 3> there{offset % pitch, offset / pitch, 0};
      const std::array<std::size_t, 3> here{};
      const std::array<std::size_t, 3> region{rows.stride, rows.rows, 1};
      check(
          PRORATA_CL(clEnqueueWriteBufferRect)(queue, handle_of(to), CL_TRUE, there.data(), here.data(), region.data(),
                                               pitch, 0, rows.stride, 0, rows.start, 0, nullptr, nullptr),
          "take a copy");
    }
    // A blocking write promises only that the source has been read, and the other queue must see the copy.
    if (stream == Stream::copies) check(PRORATA_CL(clFinish)(queue), "take a copy");
  }

  void clear(const DeviceBuffer& buffer, std::size_t bytes) override {
    const cl_uint zero = 0;
    check(PRORATA_CL(clEnqueueFillBuffer)(kernels_queue_.get(), handle_of(buffer), &zero, sizeof zero, 0, bytes, 0,
                                          nullptr, nullptr),
          "clear memory");
  }

  void launch(Precision precision, const std::string& name, std::size_t items,
              std::initializer_list<Argument> arguments) override {
    cl_kernel kernel = kernel_called(precision, name);
    for (cl_uint index = 0; const Argument& argument : arguments) {
      const auto set = [&]<typename T>(const T& value) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle, which is a pointer
        check(PRORATA_CL(clSetKernelArg)(kernel, index++, sizeof(T), static_cast<const void*>(&value)),
              "take an argument");
      };
      const auto* buffer = std::get_if<DeviceBuffer>(&argument);
      buffer != nullptr ? set(handle_of(*buffer)) : set(std::get<std::uint64_t>(argument));
    }
    const std::size_t all = divide_up(items, work_group) * work_group;
    check(PRORATA_CL(clEnqueueNDRangeKernel)(kernels_queue_.get(), kernel, 1, nullptr, &all, &work_group, 0, nullptr,
                                             nullptr),
          "launch a kernel");
  }

  [[nodiscard]] bool has_gemm() const override { return has_gemm_; }

  void gemm(Precision precision, const Gemm& product, const Scratch& scratch) override {
    if (precision == Precision::float32) {
      gemm_by<float>(PRORATA_FIND(clblast, CLBlastSGemmTempBufferSize),
                     PRORATA_FIND(clblast, CLBlastSgemmWithTempBuffer), product, scratch);
    } else {
      gemm_by<double>(PRORATA_FIND(clblast, CLBlastDGemmTempBufferSize),
                      PRORATA_FIND(clblast, CLBlastDgemmWithTempBuffer), product, scratch);
    }
  }

  void read(const DeviceBuffer& from, std::span<std::byte> to) override {
    check(PRORATA_CL(clEnqueueReadBuffer)(kernels_queue_.get(), handle_of(from), CL_TRUE, 0, to.size(), to.data(), 0,
                                          nullptr, nullptr),
          "finish a product");
  }

  void finish() override { check(PRORATA_CL(clFinish)(kernels_queue_.get()), "finish a product"); }

 private:
  [[nodiscard]] Owned<cl_command_queue> new_queue() const {
    return create("be opened", PRORATA_CL(clReleaseCommandQueue), PRORATA_CL(clCreateCommandQueue), context_.get(),
                  device_, cl_command_queue_properties{0});
  }

  cl_program program_for(Precision precision) {
    if (programs_.contains(precision)) return programs_.at(precision).get();
    const std::string source = kernel_layout::source();
    const char* text = source.c_str();
    Owned<cl_program> program = create("take the kernels", PRORATA_CL(clReleaseProgram),
                                       PRORATA_CL(clCreateProgramWithSource), context_.get(), 1U, &text, nullptr);
    const std::string options = "-w " + kernel_layout::definitions(precision);
    const cl_int status = PRORATA_CL(clBuildProgram)(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
    if (status != CL_SUCCESS) {
      const std::string log = text_of(PRORATA_CL(clGetProgramBuildInfo), program.get(), device_,
                                      cl_program_build_info{CL_PROGRAM_BUILD_LOG});
      check(status, "compile the kernels: " + last_lines(log, 10));
    }
    return programs_.emplace(precision, std::move(program)).first->second.get();
  }

  cl_kernel kernel_called(Precision precision, const std::string& name) {
    const std::pair key(precision, name);
    if (!kernels_.contains(key)) {
      kernels_.emplace(key, create("find a kernel", PRORATA_CL(clReleaseKernel), PRORATA_CL(clCreateKernel),
                                   program_for(precision), name.c_str()));
    }
    return kernels_.at(key).get();
  }

  // CLBlast's fast kernel is column-major, so it gets the transposed product, which spares it transposing the result.
  // Without a buffer from us, it would allocate one in each call.
  template <typename T>
  void gemm_by(auto scratch_bytes_for, auto multiply, const Gemm& of, const Scratch& scratch) {
    const CLBlastTranspose of_a = of.transposes_a ? CLBlastTransposeYes : CLBlastTransposeNo;
    cl_command_queue queue = kernels_queue_.get();
    std::size_t bytes = 0;
    check(scratch_bytes_for(CLBlastLayoutColMajor, CLBlastTransposeNo, of_a, of.columns, of.rows, of.depth, of.x.offset,
                            of.x.stride, of.a.offset, of.a.stride, of.c.offset, of.c.stride, &queue, &bytes),
          "plan a product by CLBlast");
    check(multiply(CLBlastLayoutColMajor, CLBlastTransposeNo, of_a, of.columns, of.rows, of.depth,
                   static_cast<T>(of.factor), handle_of(of.x.buffer), of.x.offset, of.x.stride, handle_of(of.a.buffer),
                   of.a.offset, of.a.stride, static_cast<T>(of.adds), handle_of(of.c.buffer), of.c.offset, of.c.stride,
                   &queue, nullptr, bytes > 0 ? handle_of(scratch(bytes)) : nullptr),
          "run a product by CLBlast");
  }

  cl_device_id device_;
  DeviceInfo info_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> kernels_queue_;
  Owned<cl_command_queue> copies_queue_;
  std::map<Precision, Owned<cl_program>> programs_;
  std::map<std::pair<Precision, std::string>, Owned<cl_kernel>> kernels_;
  bool has_gemm_ = can_load_clblast();
};

}  // namespace

std::unique_ptr<Runtime> runtime_on(cl_device_id device, DeviceInfo info) {
  return std::make_unique<OpenClRuntime>(device, std::move(info));
}

}  // namespace prorata::opencl
