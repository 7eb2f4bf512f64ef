// Finds a vendor's OpenCL library, and its devices.
#include "opencl.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if UINTPTR_MAX > UINT32_MAX
#define LIB "lib64"
#else
#define LIB "lib"
#endif

static const char *const LIBRARIES[] = {
    "libOpenCL.so.1",
    "libOpenCL.so",
    "/vendor/" LIB "/libOpenCL.so",
    "/system/vendor/" LIB "/libOpenCL.so",
    "/system/" LIB "/libOpenCL.so",
    "/vendor/" LIB "/egl/libGLES_mali.so",
    "/system/vendor/" LIB "/egl/libGLES_mali.so",
    "/vendor/" LIB "/libPVROCL.so",
    "/system/vendor/" LIB "/libPVROCL.so",
    "libmali.so.1",
    "libmali.so",
};

#define DEFINE(result, name, ...) __typeof__(name) name;
OPENCL_FUNCTIONS(DEFINE)
DEFINE(cl_int, clGetKernelSubGroupInfo, )

char opencl_problems[4096];

static size_t no_devices(const char *library, const char *why, const char *detail) {
    size_t used = strlen(opencl_problems);
    snprintf(opencl_problems + used, sizeof opencl_problems - used, "%s %s%s\n", library, why,
             detail);
    return 0;
}

static size_t devices_of(const char *path, bool is_expected, cl_device_id *devices) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) {
        const char *why = dlerror();
        if (!is_expected && access(path, F_OK) != 0) return 0;
        return no_devices(path, "does not load: ", why);
    }
#define LOAD(result, name, ...) \
    if (!(name = dlsym(library, #name))) return no_devices(path, "lacks OpenCL 1.2's ", #name);
    OPENCL_FUNCTIONS(LOAD)
    clGetKernelSubGroupInfo = dlsym(library, "clGetKernelSubGroupInfo");

    cl_platform_id platforms[MOST_DEVICES];
    cl_uint platform_count = 0, total = 0;
    if (clGetPlatformIDs(MOST_DEVICES, platforms, &platform_count)) platform_count = 0;
    for (cl_uint i = 0; i < platform_count && i < MOST_DEVICES && total < MOST_DEVICES; i++) {
        const cl_ulong all_types = 0xFFFFFFFF;
        cl_uint count = 0, room = MOST_DEVICES - total;
        if (clGetDeviceIDs(platforms[i], all_types, room, devices + total, &count)) continue;
        total += count < room ? count : room;
    }
    return total ? total : no_devices(path, "lists no device", "");
}

size_t find_devices(cl_device_id devices[MOST_DEVICES]) {
    const char *named = getenv("KHARNESS_OPENCL");
    if (named && *named) return devices_of(named, true, devices);
    for (size_t i = 0; i < sizeof LIBRARIES / sizeof *LIBRARIES; i++) {
        size_t count = devices_of(LIBRARIES[i], false, devices);
        if (count) return count;
    }
    return *opencl_problems ? 0 : no_devices("libOpenCL.so", "is in none of the usual places", "");
}
