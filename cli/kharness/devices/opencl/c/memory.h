// An open device, and its buffers and images with their guard zones.
#pragma once

#include "opencl.h"

typedef struct {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    // Kernels work on host memory. It is then fenced, so that an access far outside a buffer
    // faults at once, and images can have guard zones.
    bool shares_memory;
} Device;

typedef struct {
    size_t size;  // in bytes, with the guard zones
    // The rest is for an image, and 0 for a buffer.
    cl_uint image_type;
    cl_image_format format;
    size_t extent[3];    // width, height, depth; an array's layers come last; 1 where it has none
    size_t front, rear;  // the guard zones' bytes
} Shape;

typedef struct Part {
    size_t region[2];
    cl_mem handle;
    struct Part *next;
} Part;

typedef struct {
    Shape shape;
    cl_mem buffer, image;  // an image1d_buffer has both
    unsigned char *host;   // if the device shares memory
    Part *parts;
} Memory;

// All give an OpenCL status.
cl_int open_device(Device *device, cl_device_id id);
cl_int create_memory(const Device *device, Shape shape, Memory *memory);
// These move `shape.size` bytes, and wait. A device that shares no memory keeps no guard zone of an
// image but the rear one of an image1d_buffer: reading then leaves the others in `into` untouched.
cl_int write_memory(const Device *device, Memory *memory, const unsigned char *content);
cl_int read_memory(const Device *device, Memory *memory, unsigned char *into);
// Passes `size` bytes of a buffer from `offset`, or a whole image.
cl_int bind_memory(cl_kernel kernel, cl_uint index, Memory *memory, size_t offset, size_t size);
void release_memory(Memory *memory);
