// What the agent does for each request. It only calls the driver: the host draws all conclusions.
// Each verb reads all its fields, whatever goes wrong, and gives an OpenCL status.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../opencl/c/memory.h"
#include "wire.h"

enum { BYTES_VALUE, RANGE_VALUE, LOCAL_VALUE, SAMPLER_VALUE, NULL_VALUE };
enum { AT_KERNEL = -1, AT_LAUNCH = -2, AT_FINISH = -3 };  // or an argument's index
enum { MOST_ITEMS = 1 << 20 };

typedef struct Kernel {
    char *name;
    cl_kernel handle;
    struct Kernel *next;
} Kernel;

// A program or an allocation, under the number that the host gave it.
typedef struct Object {
    int64_t number;
    cl_program program;
    Kernel *kernels;
    Memory memory;
    cl_int status;  // of the allocation, which the host does not wait for
    size_t blocks;
    unsigned char *written;  // what the host last wrote; patches are against it
    unsigned char *found;    // while it is being read
    struct Object *next;
} Object;

extern char **environ;
static cl_device_id devices[MOST_DEVICES];
static size_t device_count;
static Device device;
static Object *objects;

static Object **place_of(int64_t number) {
    Object **place = &objects;
    while (*place && (*place)->number != number) place = &(*place)->next;
    return place;
}

static Object *new_object(Span *request) {
    Object *object = zeroed(sizeof *object);
    *object = (Object){.number = take_number(request), .next = objects};
    if (*place_of(object->number)) give_up("a request reuses a handle");
    return objects = object;
}

static Object *take_object(Span *request, bool is_memory) {
    Object *object = *place_of(take_number(request));
    if (!object || is_memory != (object->blocks > 0)) give_up("a request has an unknown handle");
    return object;
}

static cl_kernel take_kernel(Span *request, cl_int *status) {
    Object *object = take_object(request, false);
    const char *name = take_text(request);
    *status = CL_SUCCESS;
    for (Kernel *kernel = object->kernels; kernel; kernel = kernel->next)
        if (strcmp(kernel->name, name) == 0) return kernel->handle;
    cl_kernel handle = clCreateKernel(object->program, name, status);
    if (*status) return NULL;
    Kernel *kernel = zeroed(sizeof *kernel);
    *kernel = (Kernel){strcpy(zeroed(strlen(name) + 1), name), handle, object->kernels};
    object->kernels = kernel;
    return handle;
}

// Gives the number of dimensions.
static cl_uint take_sizes(Span *request, size_t sizes[3]) {
    cl_uint count = take_at_most(request, 3);
    for (cl_uint i = 0; i < count; i++) {
        uint64_t size = take_number(request);
        sizes[i] = size > SIZE_MAX ? SIZE_MAX : size;
    }
    return count;
}

// Adds what a driver's query gives as a blob, which is empty if the query fails.
#define PUT_QUERY(answer, query, ...)                                \
    do {                                                             \
        size_t size = 0;                                             \
        if (query(__VA_ARGS__, 0, NULL, &size)) size = 0;            \
        void *value = zeroed(size);                                  \
        if (size && query(__VA_ARGS__, size, value, NULL)) size = 0; \
        put_blob(answer, value, size);                               \
        free(value);                                                 \
    } while (0)

static cl_int list(Span *request, Bytes *answer) {
    for (size_t count = take_at_most(request, MOST_ITEMS); count; count--) {
        const char *name = take_text(request);
        setenv(name, take_text(request), false);
    }
    Bytes settings = {0};
    for (size_t count = take_at_most(request, MOST_ITEMS); count; count--) {
        const char *prefix = take_text(request);
        for (char **setting = environ; *setting; setting++)
            if (strncmp(*setting, prefix, strlen(prefix)) == 0)
                put_raw(&settings, *setting, strlen(*setting) + 1);
    }
    device_count = find_devices(devices);
    put_number(answer, sizeof(size_t));
    put_blob(answer, settings.start, settings.size);
    free(settings.start);
    put_blob(answer, opencl_problems, strlen(opencl_problems));
    put_number(answer, device_count);
    for (size_t i = 0; i < device_count; i++) {
        cl_platform_id platform = NULL;
        clGetDeviceInfo(devices[i], CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
        PUT_QUERY(answer, clGetPlatformInfo, platform, CL_PLATFORM_NAME);
        PUT_QUERY(answer, clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
    }
    for (size_t count = take_at_most(request, MOST_ITEMS); count; count--) {
        cl_uint name = take_number(request);
        for (size_t i = 0; i < device_count; i++)
            PUT_QUERY(answer, clGetDeviceInfo, devices[i], name);
    }
    return CL_SUCCESS;
}

static cl_int open_one(Span *request, Bytes *answer) {
    size_t index = take_at_most(request, MOST_DEVICES);
    if (index >= device_count) give_up("a request names an unknown device");
    cl_int status = open_device(&device, devices[index]);
    if (status) return status;
    put_number(answer, device.shares_memory);
    for (cl_uint type = CL_MEM_OBJECT_IMAGE2D; type <= CL_MEM_OBJECT_IMAGE1D_BUFFER; type++) {
        enum { MOST = 1024 };
        cl_image_format formats[MOST];
        cl_uint count = 0;
        if (clGetSupportedImageFormats(device.context, CL_MEM_READ_WRITE, type, MOST, formats,
                                       &count))
            count = 0;
        put_blob(answer, formats, (count < MOST ? count : MOST) * sizeof *formats);
    }
    return CL_SUCCESS;
}

static cl_int compile(Span *request, Bytes *answer) {
    Object *object = new_object(request);
    bool is_binary = take_number(request);
    Span content = take_blob(request);
    const char *options = take_text(request),
               *text = content.size ? (const char *)content.start : "";
    cl_int status;
    if (is_binary)
        object->program = clCreateProgramWithBinary(device.context, 1, &device.id, &content.size,
                                                    &content.start, NULL, &status);
    else
        object->program =
            clCreateProgramWithSource(device.context, 1, &text, &content.size, &status);
    if (status) {
        put_blob(answer, NULL, 0);
        return status;
    }
    status = clBuildProgram(object->program, 1, &device.id, options, NULL, NULL);
    PUT_QUERY(answer, clGetProgramBuildInfo, object->program, device.id, CL_PROGRAM_BUILD_LOG);
    if (!status) PUT_QUERY(answer, clGetProgramInfo, object->program, CL_PROGRAM_KERNEL_NAMES);
    return status;
}

static cl_int save(Span *request, Bytes *answer) {
    cl_program program = take_object(request, false)->program;
    size_t size = 0;
    cl_int status = clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    if (status || size > MOST_BYTES / 2) size = 0;
    put_number(answer, size);
    unsigned char *binary = extend(answer, size);
    return size ? clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL)
                : status;
}

static void put_limits(Bytes *answer, cl_kernel kernel) {
    PUT_QUERY(answer, clGetKernelWorkGroupInfo, kernel, device.id, CL_KERNEL_WORK_GROUP_SIZE);
    PUT_QUERY(answer, clGetKernelWorkGroupInfo, kernel, device.id, CL_KERNEL_LOCAL_MEM_SIZE);
}

static cl_int reflect(Span *request, Bytes *answer) {
    cl_int status;
    cl_kernel kernel = take_kernel(request, &status);
    if (status) return status;
    put_limits(answer, kernel);
    PUT_QUERY(answer, clGetKernelWorkGroupInfo, kernel, device.id,
              CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    cl_uint count = 0;
    status = clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    put_number(answer, count);
    for (cl_uint i = 0; i < count; i++) {
        PUT_QUERY(answer, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_NAME);
        PUT_QUERY(answer, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_TYPE_NAME);
        PUT_QUERY(answer, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
        PUT_QUERY(answer, clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_ACCESS_QUALIFIER);
    }
    return status;
}

static cl_int subgroup(Span *request, Bytes *answer) {
    cl_int status;
    cl_kernel kernel = take_kernel(request, &status);
    size_t group[3], size = 0, bytes = take_sizes(request, group) * sizeof *group;
    if (status) return status;
    if (!clGetKernelSubGroupInfo) return CL_INVALID_OPERATION;
    status = clGetKernelSubGroupInfo(kernel, device.id, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                     bytes, group, sizeof size, &size, NULL);
    put_number(answer, size);
    return status;
}

// Answers with the cause, if a folder's disk is full.
static cl_int room(Span *request, Bytes *answer) {
    int file = open(take_text(request), O_TMPFILE | O_WRONLY, 0600), error = errno;
    size_t size = take_at_most(request, MOST_BYTES);
    if (file >= 0) {
        error = posix_fallocate(file, 0, size);
        close(file);
    }
    const char *cause = error == ENOSPC || error == EDQUOT || error == EFBIG ? strerror(error) : "";
    put_blob(answer, cause, strlen(cause));
    return CL_SUCCESS;
}

static cl_int allocate(Span *request, Bytes *answer) {
    (void)answer;
    Object *object = new_object(request);
    Shape shape = {.size = take_at_most(request, SIZE_MAX - BLOCK), .extent = {1, 1, 1}};
    shape.image_type = take_number(request);
    shape.format.order = take_number(request);
    shape.format.type = take_number(request);
    take_sizes(request, shape.extent);
    shape.front = take_at_most(request, shape.size);
    shape.rear = take_at_most(request, shape.size - shape.front);
    if (!shape.size) give_up("a request is for no memory");
    object->blocks = (shape.size + BLOCK - 1) / BLOCK;
    object->status = create_memory(&device, shape, &object->memory);
    if (!object->status && !(object->written = calloc(object->blocks, BLOCK)))
        object->status = CL_OUT_OF_HOST_MEMORY;
    return object->status;
}

// An allocation crosses in stretches of blocks, in order. The last one sends it to the driver.
static cl_int write_blocks(Span *request, Bytes *answer) {
    (void)answer;
    Object *object = take_object(request, true);
    size_t first = take_at_most(request, object->blocks);
    size_t count = take_at_most(request, object->blocks - first);
    if (object->status) {
        take_raw(request, request->size);
        return object->status;
    }
    apply_patch(request, object->written + first * BLOCK, count);
    if (first + count < object->blocks) return CL_SUCCESS;
    return write_memory(&device, &object->memory, object->written);
}

static cl_int read_blocks(Span *request, Bytes *answer) {
    Object *object = take_object(request, true);
    size_t first = take_at_most(request, object->blocks);
    size_t count = take_at_most(request, object->blocks - first);
    if (object->status) return object->status;
    cl_int status = CL_SUCCESS;
    if (!object->found) {
        object->found = malloc(object->blocks * BLOCK);
        if (!object->found) return CL_OUT_OF_HOST_MEMORY;
        memcpy(object->found, object->written, object->blocks * BLOCK);
        status = read_memory(&device, &object->memory, object->found);
    }
    if (!status)
        put_patch(answer, object->written + first * BLOCK, object->found + first * BLOCK, count);
    if (status || first + count == object->blocks) {
        free(object->found);
        object->found = NULL;
    }
    return status;
}

static cl_int set_sampler(cl_kernel kernel, cl_uint index, Span *request) {
    static cl_sampler samplers[2][5][2];
    const cl_uint first_addressing_mode = 0x1130, first_filter_mode = 0x1140;
    size_t normalized = take_at_most(request, 1);
    size_t address = take_at_most(request, 4);
    size_t filter = take_at_most(request, 1);
    cl_sampler *sampler = &samplers[normalized][address][filter];
    cl_int status = CL_SUCCESS;
    if (!*sampler)
        *sampler = clCreateSampler(device.context, normalized, first_addressing_mode + address,
                                   first_filter_mode + filter, &status);
    return status ? status : clSetKernelArg(kernel, index, sizeof *sampler, sampler);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, Span *request) {
    size_t kind = take_at_most(request, NULL_VALUE);
    if (kind == SAMPLER_VALUE) return set_sampler(kernel, index, request);
    if (kind == LOCAL_VALUE)
        return clSetKernelArg(kernel, index, take_at_most(request, SIZE_MAX), NULL);
    if (kind == NULL_VALUE) return clSetKernelArg(kernel, index, sizeof(cl_mem), &(cl_mem){NULL});
    if (kind == BYTES_VALUE) {
        Span value = take_blob(request);
        return clSetKernelArg(kernel, index, value.size, value.start);
    }
    Object *object = take_object(request, true);
    size_t offset = take_at_most(request, SIZE_MAX);
    size_t size = take_at_most(request, SIZE_MAX);
    return object->status ? object->status
                          : bind_memory(kernel, index, &object->memory, offset, size);
}

// A refusal adds to the answer where it came, and what explains it.
static cl_int enqueue(Span *request, Bytes *answer, cl_event *event) {
    cl_int status;
    cl_kernel kernel = take_kernel(request, &status);
    int64_t at = AT_KERNEL;
    size_t count = take_at_most(request, MOST_ITEMS), items[3], group[3];
    while (!status && ++at < (int64_t)count) status = set_argument(kernel, at, request);
    if (!status) {
        at = AT_LAUNCH;
        cl_uint dimensions = take_sizes(request, items);
        cl_uint grouped = take_sizes(request, group);
        if (grouped && grouped != dimensions) give_up("a request's sizes differ in number");
        status = clEnqueueNDRangeKernel(device.queue, kernel, dimensions, NULL, items,
                                        grouped ? group : NULL, 0, NULL, event);
    }
    if (status) put_number(answer, at);
    if (status && at == AT_LAUNCH) put_limits(answer, kernel);
    return status;
}

static bool timestamp(cl_event event, cl_uint which, cl_ulong *time) {
    return clGetEventProfilingInfo(event, which, sizeof *time, time, NULL) == CL_SUCCESS;
}

// Whether a write or a dispatch has failed since the host began a run. No kernel runs after that.
static bool has_failed;

static cl_int dispatch(Span *request, Bytes *answer) {
    size_t count = take_at_most(request, request->size), done = 0;
    cl_event *events = zeroed(count * sizeof *events);
    cl_int status = has_failed ? CL_INVALID_OPERATION : CL_SUCCESS;
    Bytes refusal = {0};
    while (!status && done < count)
        if (!(status = enqueue(request, &refusal, &events[done]))) done++;
    if (status) take_raw(request, request->size);
    // Also after a refusal, which may be the first sign of an earlier kernel's fault.
    cl_int fault = clFinish(device.queue);
    cl_ulong nanoseconds = 0;
    bool is_timed = true;
    for (size_t i = 0; i < done; i++) {
        cl_int state = 0;
        cl_ulong start = 0, end = 0;
        clGetEventInfo(events[i], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
        if (!fault && state < 0) fault = state;
        is_timed = is_timed && timestamp(events[i], CL_PROFILING_COMMAND_START, &start) &&
                   timestamp(events[i], CL_PROFILING_COMMAND_END, &end);
        nanoseconds += end - start;
        clReleaseEvent(events[i]);
    }
    put_number(answer, is_timed ? (int64_t)nanoseconds : -1);
    put_number(answer, done);
    if (fault) put_number(answer, AT_FINISH);
    else put_raw(answer, refusal.start, refusal.size);
    free(events);
    free(refusal.start);
    return fault ? fault : status;
}

static cl_int begin(Span *request, Bytes *answer) {
    (void)request, (void)answer;
    has_failed = false;
    return CL_SUCCESS;
}

static cl_int release(Span *request, Bytes *answer) {
    (void)answer;
    Object **place = place_of(take_number(request)), *object = *place;
    if (!object) give_up("a request has an unknown handle");
    *place = object->next;
    while (object->kernels) {
        Kernel *kernel = object->kernels;
        object->kernels = kernel->next;
        clReleaseKernel(kernel->handle);
        free(kernel->name);
        free(kernel);
    }
    if (object->program) clReleaseProgram(object->program);
    release_memory(&object->memory);
    free(object->written);
    free(object->found);
    free(object);
    return CL_SUCCESS;
}

void perform(uint32_t verb, Span *request, Bytes *answer) {
    static cl_int (*const verbs[])(Span *, Bytes *) = {
        [LIST] = list,       [OPEN] = open_one,      [COMPILE] = compile,   [SAVE] = save,
        [REFLECT] = reflect, [SUBGROUP] = subgroup,  [ROOM] = room,         [ALLOCATE] = allocate,
        [BEGIN] = begin,     [WRITE] = write_blocks, [DISPATCH] = dispatch, [READ] = read_blocks,
        [RELEASE] = release,
    };
    if (verb < LIST || verb > RELEASE) give_up("a request has an unknown verb");
    if (verb > OPEN && !device.queue) give_up("a request came before a device was open");
    size_t start = answer->size;
    put_number(answer, 0);
    int64_t status = verbs[verb](request, answer);
    if (status && (verb == WRITE || verb == DISPATCH)) has_failed = true;
    memcpy(answer->start + start, &status, sizeof status);
}
