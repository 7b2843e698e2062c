"""Stand-ins for a device that misbehaves, and for NVIDIA's libraries."""

# An OpenCL layer, which the loader puts in front of the real driver. The name of a file in the folder $DEVICE_FAULTS
# says what is wrong just then.
FAULTY_DEVICE = """
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static cl_icd_dispatch driver, layer;
static int open_fault(const char* name, int flags) {
  char path[4096];
  snprintf(path, sizeof(path), "%s/%s", getenv("DEVICE_FAULTS"), name);
  return close(open(path, flags, 0600)) == 0;
}
static int has(const char* fault) { return open_fault(fault, O_RDONLY); }
static cl_int describe(cl_device_id device, cl_device_info about, size_t size, void* value, size_t* needed) {
  const cl_int status = driver.clGetDeviceInfo(device, about, size, value, needed);
  if (about == CL_DEVICE_EXTENSIONS && value && has("no-extensions")) memset(value, 0, size);
  return status;
}
static cl_mem allocate(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* status) {
  if (!has("full")) return driver.clCreateBuffer(context, flags, size, host, status);
  *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return NULL;
}
static cl_int fetch(cl_command_queue queue, cl_mem from, cl_bool blocks, size_t offset, size_t size, void* to,
                    cl_uint count, const cl_event* after, cl_event* event) {
  for (; has("hang"); usleep(2000)) open_fault("hanging", O_CREAT);
  if (has("error")) return CL_OUT_OF_RESOURCES;
  const cl_int status = driver.clEnqueueReadBuffer(queue, from, blocks, offset, size, to, count, after, event);
  if (has("wrong")) memset(to, 0x42, size < 8 ? size : 8);
  return status;
}
cl_int clGetLayerInfo(cl_layer_info about, size_t size, void* value, size_t* needed) {
  if (about != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (value) *(cl_layer_api_version*)value = CL_LAYER_API_VERSION_100;
  if (needed) *needed = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}
cl_int clInitLayer(cl_uint count, const cl_icd_dispatch* below, cl_uint* own_count, const cl_icd_dispatch** own) {
  *own_count = count < sizeof(driver) / sizeof(void*) ? count : sizeof(driver) / sizeof(void*);
  memcpy(&driver, below, *own_count * sizeof(void*));
  layer.clGetDeviceInfo = describe;
  layer.clCreateBuffer = allocate;
  layer.clEnqueueReadBuffer = fetch;
  *own = &layer;
  return CL_SUCCESS;
}
"""

# What the benchmark calls of libcuda and libcublas, on the host's memory, for a device called $CUDA_DEVICE_NAME.
CUDA = """
#pragma GCC optimize("O2")
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef unsigned long long address;
int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int* count) { *count = 1; return 0; }
int cuDeviceGet(int* device, int index) { *device = index; return 0; }
int cuDeviceGetName(char* name, int size, int device) {
  snprintf(name, size, "%s", getenv("CUDA_DEVICE_NAME"));
  return 0;
}
int cuDevicePrimaryCtxRetain(void** context, int device) { *context = context; return 0; }
int cuCtxSetCurrent(void* context) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuMemAlloc_v2(address* memory, size_t size) { *memory = (address)malloc(size); return 0; }
int cuMemFree_v2(address memory) { free((void*)memory); return 0; }
int cuMemcpyHtoD_v2(address to, const void* from, size_t size) { memcpy((void*)to, from, size); return 0; }
int cuMemcpyDtoH_v2(void* to, address from, size_t size) { memcpy(to, (void*)from, size); return 0; }
int cublasCreate_v2(void** handle) { *handle = handle; return 0; }
int cublasDestroy_v2(void* handle) { return 0; }
#define BLAS(letter, T) \\
  int cublas##letter##gemm_v2(void* handle, int ta, int tb, int m, int n, int k, const T* alpha, const T* a, \\
                              int lda, const T* b, int ldb, const T* beta, T* c, int ldc) { \\
    for (long j = 0; j < n; ++j) { \\
      for (long i = 0; i < m; ++i) c[i + j * ldc] *= *beta; \\
      for (long l = 0; l < k; ++l) { \\
        const T factor = *alpha * b[tb ? j + l * ldb : l + j * ldb]; \\
        for (long i = 0; i < m; ++i) c[i + j * ldc] += a[ta ? l + i * lda : i + l * lda] * factor; \\
      } \\
    } \\
    return 0; \\
  } \\
  int cublas##letter##gemv_v2(void* handle, int ta, int m, int n, const T* alpha, const T* a, int lda, const T* x, \\
                              int incx, const T* beta, T* y, int incy) { \\
    return cublas##letter##gemm_v2(handle, ta, 0, ta ? n : m, 1, ta ? m : n, alpha, a, lda, x, 0, beta, y, 0); \\
  }
BLAS(S, float)
BLAS(D, double)
"""
