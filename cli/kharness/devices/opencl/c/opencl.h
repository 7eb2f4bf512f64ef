// The part of OpenCL 1.2 that is used here. It is loaded at run time, so no SDK is needed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_ulong;
typedef struct cl_platform *cl_platform_id;
typedef struct cl_device *cl_device_id;
typedef struct cl_context *cl_context;
typedef struct cl_queue *cl_command_queue;
typedef struct cl_memory *cl_mem;
typedef struct cl_sampler *cl_sampler;
typedef struct cl_program *cl_program;
typedef struct cl_kernel *cl_kernel;
typedef struct cl_event *cl_event;

typedef struct {
    cl_uint order, type;
} cl_image_format;

typedef struct {
    cl_uint type;
    size_t width, height, depth, array_size, row_pitch, slice_pitch;
    cl_uint mip_levels, samples;
    cl_mem buffer;
} cl_image_desc;

enum {
    CL_SUCCESS = 0,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_INVALID_OPERATION = -59,
    CL_MEM_READ_WRITE = 1,
    CL_MEM_USE_HOST_PTR = 8,
    CL_QUEUE_PROFILING_ENABLE = 2,
    CL_DEVICE_TYPE_GPU = 4,
    CL_PLATFORM_VERSION = 0x0901,
    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_NAME = 0x102B,
    CL_DRIVER_VERSION = 0x102D,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_MEM_OBJECT_IMAGE2D = 0x10F1,
    CL_MEM_OBJECT_IMAGE3D = 0x10F2,
    CL_MEM_OBJECT_IMAGE2D_ARRAY = 0x10F3,
    CL_MEM_OBJECT_IMAGE1D = 0x10F4,
    CL_MEM_OBJECT_IMAGE1D_ARRAY = 0x10F5,
    CL_MEM_OBJECT_IMAGE1D_BUFFER = 0x10F6,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_KERNEL_NAMES = 0x1168,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_ARG_ADDRESS_QUALIFIER = 0x1196,
    CL_KERNEL_ARG_ACCESS_QUALIFIER = 0x1197,
    CL_KERNEL_ARG_TYPE_NAME = 0x1198,
    CL_KERNEL_ARG_NAME = 0x119A,
    CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE = 0x11B1,
    CL_KERNEL_LOCAL_MEM_SIZE = 0x11B2,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_BUFFER_CREATE_TYPE_REGION = 0x1220,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
    CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE = 0x2033,
};

// How every query ends, and every command.
#define QUERY cl_uint name, size_t room, void *value, size_t *size
#define EVENTS cl_uint waits, const cl_event *after, cl_event *event

// Each has its place in the table of an installable driver (cl_khr_icd), then its C declaration.
#define OPENCL_FUNCTIONS(F)                                                                        \
    F(0, cl_int, clGetPlatformIDs, cl_uint, cl_platform_id *, cl_uint *)                           \
    F(1, cl_int, clGetPlatformInfo, cl_platform_id, QUERY)                                         \
    F(2, cl_int, clGetDeviceIDs, cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *)     \
    F(3, cl_int, clGetDeviceInfo, cl_device_id, QUERY)                                             \
    F(4, cl_context, clCreateContext, const intptr_t *, cl_uint, const cl_device_id *, void *,     \
      void *, cl_int *)                                                                            \
    F(9, cl_command_queue, clCreateCommandQueue, cl_context, cl_device_id, cl_ulong, cl_int *)     \
    F(14, cl_mem, clCreateBuffer, cl_context, cl_ulong, size_t, void *, cl_int *)                  \
    F(82, cl_mem, clCreateSubBuffer, cl_mem, cl_ulong, cl_uint, const void *, cl_int *)            \
    F(96, cl_mem, clCreateImage, cl_context, cl_ulong, const cl_image_format *,                    \
      const cl_image_desc *, void *, cl_int *)                                                     \
    F(19, cl_int, clGetSupportedImageFormats, cl_context, cl_ulong, cl_uint, cl_uint,              \
      cl_image_format *, cl_uint *)                                                                \
    F(18, cl_int, clReleaseMemObject, cl_mem)                                                      \
    F(22, cl_sampler, clCreateSampler, cl_context, cl_uint, cl_uint, cl_uint, cl_int *)            \
    F(26, cl_program, clCreateProgramWithSource, cl_context, cl_uint, const char **,               \
      const size_t *, cl_int *)                                                                    \
    F(27, cl_program, clCreateProgramWithBinary, cl_context, cl_uint, const cl_device_id *,        \
      const size_t *, const unsigned char **, cl_int *, cl_int *)                                  \
    F(30, cl_int, clBuildProgram, cl_program, cl_uint, const cl_device_id *, const char *, void *, \
      void *)                                                                                      \
    F(32, cl_int, clGetProgramInfo, cl_program, QUERY)                                             \
    F(33, cl_int, clGetProgramBuildInfo, cl_program, cl_device_id, QUERY)                          \
    F(29, cl_int, clReleaseProgram, cl_program)                                                    \
    F(34, cl_kernel, clCreateKernel, cl_program, const char *, cl_int *)                           \
    F(39, cl_int, clGetKernelInfo, cl_kernel, QUERY)                                               \
    F(101, cl_int, clGetKernelArgInfo, cl_kernel, cl_uint, QUERY)                                  \
    F(40, cl_int, clGetKernelWorkGroupInfo, cl_kernel, cl_device_id, QUERY)                        \
    F(38, cl_int, clSetKernelArg, cl_kernel, cl_uint, size_t, const void *)                        \
    F(37, cl_int, clReleaseKernel, cl_kernel)                                                      \
    F(49, cl_int, clEnqueueWriteBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t,         \
      const void *, EVENTS)                                                                        \
    F(48, cl_int, clEnqueueReadBuffer, cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *,  \
      EVENTS)                                                                                      \
    F(50, cl_int, clEnqueueCopyBuffer, cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t,   \
      EVENTS)                                                                                      \
    F(52, cl_int, clEnqueueWriteImage, cl_command_queue, cl_mem, cl_uint, const size_t *,          \
      const size_t *, size_t, size_t, const void *, EVENTS)                                        \
    F(51, cl_int, clEnqueueReadImage, cl_command_queue, cl_mem, cl_uint, const size_t *,           \
      const size_t *, size_t, size_t, void *, EVENTS)                                              \
    F(59, cl_int, clEnqueueNDRangeKernel, cl_command_queue, cl_kernel, cl_uint, const size_t *,    \
      const size_t *, const size_t *, EVENTS)                                                      \
    F(47, cl_int, clFinish, cl_command_queue)                                                      \
    F(42, cl_int, clGetEventInfo, cl_event, QUERY)                                                 \
    F(45, cl_int, clGetEventProfilingInfo, cl_event, QUERY)                                        \
    F(44, cl_int, clReleaseEvent, cl_event)

// Hidden, so that a driver's calls to its own functions never reach these pointers.
#define DECLARE(place, result, name, ...) \
    extern __attribute__((visibility("hidden"))) result (*name)(__VA_ARGS__);
OPENCL_FUNCTIONS(DECLARE)
// NULL before OpenCL 2.1.
DECLARE(, cl_int, clGetKernelSubGroupInfo, cl_kernel, cl_device_id, cl_uint, size_t, const void *,
        size_t, void *, size_t *)

enum { MOST_DEVICES = 64 };

// Loads the library that KHARNESS_OPENCL names, or else the first that has a device: a loader, a
// vendor's own, or a driver that /etc/OpenCL/vendors lists.
// Gives the number of devices. If that is 0, `opencl_problems` has a line for each library found.
size_t find_devices(cl_device_id devices[MOST_DEVICES]);
extern char opencl_problems[];
