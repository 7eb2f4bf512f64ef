#define _GNU_SOURCE
#include "memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// A 32-bit byte offset that has wrapped below zero lands just under 4 GiB above the buffer.
#if UINTPTR_MAX > UINT32_MAX
#define FENCE ((size_t)1 << 32)
#else
#define FENCE ((size_t)1 << 22)
#endif

static const size_t ORIGIN[3] = {0, 0, 0};

// Bytes from the start of a page, between stretches of inaccessible address space.
static unsigned char *fenced(size_t size) {
    if (size > SIZE_MAX - 2 * FENCE) return NULL;
    unsigned char *area =
        mmap(NULL, size + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED) return NULL;
    if (mprotect(area + FENCE, size, PROT_READ | PROT_WRITE) == 0) return area + FENCE;
    munmap(area, size + 2 * FENCE);
    return NULL;
}

// The specification lets a driver keep a copy of host memory. The second round shows a copy that
// was made late, at the buffer's first use.
static bool shares_memory(Device device) {
    cl_ulong type = 0;
    clGetDeviceInfo(device.id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    if (type & CL_DEVICE_TYPE_GPU) return false;
    device.shares_memory = true;
    Shape page = {.size = 4096};
    Memory source = {0}, target = {0};
    bool shares = !create_memory(&device, page, &source) && !create_memory(&device, page, &target);
    for (unsigned char mark = 1; shares && mark <= 2; mark++) {
        source.host[0] = mark;
        clEnqueueCopyBuffer(device.queue, source.buffer, target.buffer, 0, 0, page.size, 0, NULL,
                            NULL);
        clFinish(device.queue);
        shares = target.host[0] == mark;
    }
    release_memory(&source);
    release_memory(&target);
    return shares;
}

cl_int open_device(Device *device, cl_device_id id) {
    cl_int status;
    device->id = id;
    device->context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
    if (status) return status;
    device->queue = clCreateCommandQueue(device->context, id, CL_QUEUE_PROFILING_ENABLE, &status);
    if (status) return status;
    device->shares_memory = shares_memory(*device);
    return CL_SUCCESS;
}

static cl_image_desc description_of(Shape shape) {
    cl_image_desc description = {.type = shape.image_type, .width = shape.extent[0]};
    if (shape.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY) description.array_size = shape.extent[1];
    if (shape.image_type == CL_MEM_OBJECT_IMAGE2D_ARRAY) description.array_size = shape.extent[2];
    if (shape.image_type == CL_MEM_OBJECT_IMAGE3D) description.depth = shape.extent[2];
    if (shape.image_type < CL_MEM_OBJECT_IMAGE1D) description.height = shape.extent[1];
    return description;
}

cl_int create_memory(const Device *device, Shape shape, Memory *memory) {
    *memory = (Memory){.shape = shape};
    cl_int status = CL_SUCCESS;
    cl_ulong flags = CL_MEM_READ_WRITE;
    unsigned char *data = NULL;
    if (device->shares_memory) {
        memory->host = fenced(shape.size);
        if (!memory->host) return CL_OUT_OF_HOST_MEMORY;
        data = memory->host + shape.front;
        flags |= CL_MEM_USE_HOST_PTR;
    }
    if (!shape.image_type || shape.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
        size_t size = shape.size - shape.front;
        memory->buffer = clCreateBuffer(device->context, flags, size, data, &status);
        flags = CL_MEM_READ_WRITE;
        data = NULL;
    }
    if (shape.image_type && !status) {
        cl_image_desc description = description_of(shape);
        description.buffer = memory->buffer;
        memory->image =
            clCreateImage(device->context, flags, &shape.format, &description, data, &status);
    }
    return status;
}

cl_int write_memory(const Device *device, Memory *memory, const unsigned char *content) {
    Shape shape = memory->shape;
    cl_int status = CL_SUCCESS;
    if (memory->host) {
        memcpy(memory->host, content, shape.size);
    } else if (memory->buffer) {
        status =
            clEnqueueWriteBuffer(device->queue, memory->buffer, true, 0, shape.size - shape.front,
                                 content + shape.front, 0, NULL, NULL);
    }
    if (status || !memory->image) return status;
    return clEnqueueWriteImage(device->queue, memory->image, true, ORIGIN, shape.extent, 0, 0,
                               content + shape.front, 0, NULL, NULL);
}

cl_int read_memory(const Device *device, Memory *memory, unsigned char *into) {
    Shape shape = memory->shape;
    cl_int status = CL_SUCCESS;
    if (memory->host) {
        memcpy(into, memory->host, shape.size);
    } else if (memory->buffer) {
        status = clEnqueueReadBuffer(device->queue, memory->buffer, true, 0,
                                     shape.size - shape.front, into + shape.front, 0, NULL, NULL);
    }
    if (status || !memory->image) return status;
    return clEnqueueReadImage(device->queue, memory->image, true, ORIGIN, shape.extent, 0, 0,
                              into + shape.front, 0, NULL, NULL);
}

cl_int bind_memory(cl_kernel kernel, cl_uint index, Memory *memory, size_t offset, size_t size) {
    if (memory->image) return clSetKernelArg(kernel, index, sizeof(cl_mem), &memory->image);
    if (size == memory->shape.size)
        return clSetKernelArg(kernel, index, sizeof(cl_mem), &memory->buffer);
    Part *part = memory->parts;
    while (part && (part->region[0] != offset || part->region[1] != size)) part = part->next;
    if (!part) {
        cl_int status;
        Part made = {.region = {offset, size}, .next = memory->parts};
        made.handle = clCreateSubBuffer(memory->buffer, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                        made.region, &status);
        if (status) return status;
        part = malloc(sizeof *part);
        if (!part) return CL_OUT_OF_HOST_MEMORY;
        *part = made;
        memory->parts = part;
    }
    return clSetKernelArg(kernel, index, sizeof(cl_mem), &part->handle);
}

void release_memory(Memory *memory) {
    while (memory->parts) {
        Part *part = memory->parts;
        memory->parts = part->next;
        clReleaseMemObject(part->handle);
        free(part);
    }
    if (memory->image) clReleaseMemObject(memory->image);
    if (memory->buffer) clReleaseMemObject(memory->buffer);
    if (memory->host) munmap(memory->host - FENCE, memory->shape.size + 2 * FENCE);
    *memory = (Memory){0};
}
