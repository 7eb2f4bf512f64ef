// The calls to OpenCL.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "repro.h"

#define CL_MEM_OBJECT_ALLOCATION_FAILURE (-4)
#define CL_BUILD_PROGRAM_FAILURE (-11)
#define CL_DEVICE_IMAGE_SUPPORT 0x1016
#define CL_DEVICE_LOCAL_MEM_SIZE 0x1023
#define CL_DEVICE_EXTENSIONS 0x1030
#define CL_DEVICE_MAX_NUM_SUB_GROUPS 0x105C

static Device device;
static cl_event *events;
static size_t event_count;
static bool kernel_prints;
static const char *running = "the launch";

static const char *error_name(cl_int status) {
#define NAME(code, name) \
    if (status == code) return name;
    OPENCL_ERRORS(NAME)
    static char unknown[32];
    snprintf(unknown, sizeof unknown, "error %d", (int)status);
    return unknown;
}

// For a call that can only fail because the device has no room or no means for this test.
static void must(cl_int status, const char *what) {
    if (status) finish(CANNOT_RUN, "%s: %s", what, error_name(status));
}

// For a call that fails once a kernel has done harm.
static void must_survive(cl_int status, const char *what) {
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE) must(status, what);
    if (status) finish(FAILED, "crash: %s gives %s after %s", what, error_name(status), running);
}

static bool is_gpu(cl_device_id id) {
    cl_ulong type = 0;
    clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    return type & CL_DEVICE_TYPE_GPU;
}

static const char *describe(cl_device_id id) {
    static char text[1600];
    char name[512] = "", platform_name[512] = "", driver[512] = "";
    cl_platform_id platform = NULL;
    clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    clGetDeviceInfo(id, CL_DRIVER_VERSION, sizeof driver - 1, driver, NULL);
    clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name, NULL);
    snprintf(text, sizeof text, "%s (%s, driver %s)", name, platform_name, driver);
    return text;
}

static bool matches(cl_device_id id, const char *wanted) {
    if (!strcasecmp(wanted, "gpu")) return is_gpu(id);
    if (!strcasecmp(wanted, "cpu")) return !is_gpu(id);
    return strcasestr(describe(id), wanted) != NULL;
}

const char *choose_device(const char *wanted) {
    // How kharness has PoCL compile.
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", false);
    setenv("POCL_WORK_GROUP_METHOD", "loops", false);
    cl_device_id ids[MOST_DEVICES], chosen = NULL;
    size_t count = find_devices(ids);
    if (!count) {
        fputs(opencl_problems, stdout);
        finish(CANNOT_RUN, "there is no OpenCL device; KHARNESS_OPENCL can name the library");
    }
    for (size_t i = 0; i < count; i++) {
        bool is_better = !chosen || (is_gpu(ids[i]) && !is_gpu(chosen));
        if (is_better && matches(ids[i], wanted)) chosen = ids[i];
    }
    if (!chosen) {
        for (size_t i = 0; i < count; i++) printf("found: %s\n", describe(ids[i]));
        finish(CANNOT_RUN, "no device matches '%s'", wanted);
    }
    printf("device: %s\n", describe(chosen));
    must(open_device(&device, chosen), "opening the device");
    return describe(chosen);
}

static bool lists_extension(const char *name) {
    size_t size = 0;
    must(clGetDeviceInfo(device.id, CL_DEVICE_EXTENSIONS, 0, NULL, &size), "clGetDeviceInfo");
    char *list = allocate(size + 1), *rest = NULL;
    must(clGetDeviceInfo(device.id, CL_DEVICE_EXTENSIONS, size, list, NULL), "clGetDeviceInfo");
    bool is_listed = false;
    for (char *word = strtok_r(list, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        bool is_short_name = !strncmp(word, "cl_khr_", 7) && !strcmp(word + 7, name);
        is_listed |= is_short_name || !strcmp(word, name);
    }
    free(list);
    return is_listed;
}

static bool has_some(cl_uint property) {
    cl_uint count = 0;
    clGetDeviceInfo(device.id, property, sizeof count, &count, NULL);
    return count > 0;
}

// NVIDIA computes in half precision, and does not say so.
static bool compiles_half(void) {
    const char *text = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
                       "kernel void probe(global half4 *x) { x[0] = x[1] * x[2]; }\n";
    cl_int status;
    cl_program program = clCreateProgramWithSource(device.context, 1, &text, NULL, &status);
    return !status && !clBuildProgram(program, 1, &device.id, "", NULL, NULL);
}

void require_feature(const char *name) {
    if (lists_extension(name)) return;
    if (!strcmp(name, "images") && has_some(CL_DEVICE_IMAGE_SUPPORT)) return;
    if (!strcmp(name, "subgroups") && has_some(CL_DEVICE_MAX_NUM_SUB_GROUPS)) return;
    if (!strcmp(name, "subgroups") && lists_extension("cl_intel_subgroups")) return;
    if (!strcmp(name, "fp16") && compiles_half()) return;
    finish(CANNOT_RUN, "the device lacks %s", name);
}

static size_t subgroup_size(cl_kernel kernel, cl_uint dimensions, const size_t *local) {
    size_t size = 0;
    // A driver older than OpenCL 2.1 knows no such property, and would crash in the call.
    if (clGetKernelSubGroupInfo && has_some(CL_DEVICE_MAX_NUM_SUB_GROUPS))
        clGetKernelSubGroupInfo(kernel, device.id, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                dimensions * sizeof *local, local, sizeof size, &size, NULL);
    return size;
}

void require_subgroup_size(cl_kernel kernel, cl_uint dimensions, const size_t *local,
                           size_t wanted) {
    if (!local) {  // the driver's choice must not matter
        size_t largest = 1;
        clGetKernelWorkGroupInfo(kernel, device.id, CL_KERNEL_WORK_GROUP_SIZE, sizeof largest,
                                 &largest, NULL);
        require_subgroup_size(kernel, 1, SIZES(1), wanted);
        require_subgroup_size(kernel, 1, &largest, wanted);
        return;
    }
    size_t size = subgroup_size(kernel, dimensions, local);
    if (!size) finish(CANNOT_RUN, "the driver does not tell the size of its subgroups");
    if (size != wanted)
        finish(CANNOT_RUN, "the kernel needs subgroups of %zu, and would have %zu", wanted, size);
}

cl_program build_program(const char *file, const char *options) {
    restart_clock();  // each build has its own time
    const char *text = read_file(file, 0);
    kernel_prints |= strstr(text, "printf") != NULL;
    cl_int status;
    cl_program program = clCreateProgramWithSource(device.context, 1, &text, NULL, &status);
    must(status, "clCreateProgramWithSource");
    status = clBuildProgram(program, 1, &device.id, options, NULL, NULL);
    if (!status) return program;
    size_t size = 0;
    clGetProgramBuildInfo(program, device.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = allocate(size + 1);
    clGetProgramBuildInfo(program, device.id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    puts(log);
    if (status != CL_BUILD_PROGRAM_FAILURE) must(status, "clBuildProgram");
    finish(FAILED, "%s does not build", file);
}

cl_kernel create_kernel(cl_program program, const char *name) {
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, name, &status);
    if (!status) return kernel;
    // PoCL's macros rename a kernel that has the name of a built-in function.
    char renamed[256];
    snprintf(renamed, sizeof renamed, "_cl_%s", name);
    kernel = clCreateKernel(program, renamed, NULL);
    if (!kernel) finish(FAILED, "cannot create the kernel '%s': %s", name, error_name(status));
    return kernel;
}

static bool offers_format(Shape shape) {
    enum { ROOM = 1024 };
    cl_image_format formats[ROOM];
    cl_uint count = 0;
    clGetSupportedImageFormats(device.context, CL_MEM_READ_WRITE, shape.image_type, ROOM, formats,
                               &count);
    for (cl_uint i = 0; i < count && i < ROOM; i++)
        if (formats[i].order == shape.format.order && formats[i].type == shape.format.type)
            return true;
    return false;
}

void create_buffer(Buffer *buffer) {
    size_t size = buffer->shape.size;
    if (size > SIZE_MAX / FILLS) finish(CANNOT_RUN, "'%s' is too large", buffer->name);
    buffer->fills = read_file(buffer->file, FILLS * size);
    if (buffer->shape.image_type && !offers_format(buffer->shape))
        finish(CANNOT_RUN, "the device lacks the format of the image '%s'", buffer->name);
    cl_int status = create_memory(&device, buffer->shape, &buffer->memory);
    if (status) finish(CANNOT_RUN, "cannot create '%s': %s", buffer->name, error_name(status));
}

static void must_take(cl_int status, cl_uint index) {
    if (!status) return;
    finish(CANNOT_RUN, "the driver refuses argument %u: %s", (unsigned)index, error_name(status));
}

void set_value(cl_kernel kernel, cl_uint index, const void *value, size_t size) {
    must_take(clSetKernelArg(kernel, index, size, value), index);
}

void set_buffer(cl_kernel kernel, cl_uint index, Buffer *buffer, size_t offset, size_t size) {
    must_take(bind_memory(kernel, index, &buffer->memory, offset, size), index);
}

void set_image(cl_kernel kernel, cl_uint index, Buffer *image) {
    set_buffer(kernel, index, image, 0, image->shape.size);
}

void set_null(cl_kernel kernel, cl_uint index) {
    cl_mem none = NULL;
    set_value(kernel, index, &none, sizeof none);
}

void set_local(cl_kernel kernel, cl_uint index, size_t bytes) {
    set_value(kernel, index, NULL, bytes);
}

void set_sampler(cl_kernel kernel, cl_uint index, bool normalised, cl_uint address,
                 cl_uint filter) {
    cl_int status;
    cl_sampler sampler = clCreateSampler(device.context, normalised, address, filter, &status);
    must(status, "clCreateSampler");
    set_value(kernel, index, &sampler, sizeof sampler);
}

// PoCL would abort rather than refuse.
static void require_local_memory(cl_kernel kernel) {
    cl_ulong needed = 0, room = UINT64_MAX;
    clGetKernelWorkGroupInfo(kernel, device.id, CL_KERNEL_LOCAL_MEM_SIZE, sizeof needed, &needed,
                             NULL);
    clGetDeviceInfo(device.id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof room, &room, NULL);
    if (needed > room) finish(CANNOT_RUN, "the device has too little local memory");
}

void enqueue(cl_kernel kernel, cl_uint dimensions, const size_t *global, const size_t *local) {
    require_local_memory(kernel);
    events = realloc(events, (event_count + 1) * sizeof *events);
    if (!events) finish(CANNOT_RUN, "out of memory");
    cl_int status = clEnqueueNDRangeKernel(device.queue, kernel, dimensions, NULL, global, local, 0,
                                           NULL, &events[event_count++]);
    // A refusal may be the first sign of an earlier kernel's fault.
    if (status) must_survive(clFinish(device.queue), "clFinish");
    must(status, "clEnqueueNDRangeKernel");
}

static void wait_for_launches(void) {
    must_survive(clFinish(device.queue), "clFinish");
    for (; event_count; event_count--) {
        cl_event event = events[event_count - 1];
        cl_int state = 0;
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
        must_survive(state < 0 ? state : CL_SUCCESS, "the kernel's event");
        clReleaseEvent(event);
    }
}

void begin_stage(const char *name) {
    wait_for_launches();
    running = name;
    blame(name);
}

void run_once(const Test *test, int fill) {
    for (Buffer *const *each = test->buffers; *each; each++) {
        Buffer *buffer = *each;
        buffer->before = buffer->fills + (size_t)fill * buffer->shape.size;
        must(write_memory(&device, &buffer->memory, buffer->before), "writing the data");
    }
    test->launch();
    wait_for_launches();
    if (kernel_prints) putchar('\n');  // it may have stopped in the middle of a line
    for (Buffer *const *each = test->buffers; *each; each++) {
        Buffer *buffer = *each;
        if (buffer->after == buffer->after_first) buffer->after = allocate(buffer->shape.size);
        if (!fill) buffer->after_first = buffer->after;
        // A GPU keeps no guard zones around most images, and those then read as intact.
        memcpy(buffer->after, buffer->before, buffer->shape.size);
        must_survive(read_memory(&device, &buffer->memory, buffer->after), "reading the results");
    }
}
