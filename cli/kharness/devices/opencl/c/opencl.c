// Finds a vendor's OpenCL library, and its devices.
#define _FILE_OFFSET_BITS 64  // or a 32-bit readdir fails on some file systems
#include "opencl.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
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

#define DEFINE(place, result, name, ...) __typeof__(name) name;
OPENCL_FUNCTIONS(DEFINE)
DEFINE(, cl_int, clGetKernelSubGroupInfo, )

char opencl_problems[4096];

static size_t no_devices(const char *library, const char *why, const char *detail) {
    size_t used = strlen(opencl_problems);
    snprintf(opencl_problems + used, sizeof opencl_problems - used, "%s %s%s\n", library, why,
             detail);
    return 0;
}

// A driver that is meant to sit behind a loader gives its functions in a table.
static bool load_from_table(void *library) {
    void *(*extension)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
    __typeof__(clGetPlatformIDs) platforms = extension ? extension("clIcdGetPlatformIDsKHR") : NULL;
    cl_platform_id platform = NULL;
    if (!platforms || platforms(1, &platform, NULL) || !platform) return false;
    void **table = *(void ***)platform;
#define TAKE(place, result, name, ...) name = table[place];
    OPENCL_FUNCTIONS(TAKE)
    clGetPlatformIDs = platforms;
    char version[256] = "";
    clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version - 1, version, NULL);
    clGetKernelSubGroupInfo = strcmp(version, "OpenCL 2.1") >= 0 ? table[142] : NULL;
    return strcmp(version, "OpenCL 1.2") >= 0;
}

// Gives the name of a function that it lacks, if there is one.
static const char *load_by_name(void *library) {
#define LOAD(place, result, name, ...) \
    if (!(name = dlsym(library, #name))) return #name;
    OPENCL_FUNCTIONS(LOAD)
    clGetKernelSubGroupInfo = dlsym(library, "clGetKernelSubGroupInfo");
    return NULL;
}

static size_t devices_of(const char *path, bool is_expected, cl_device_id *devices) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) {
        const char *why = dlerror();
        if (!is_expected && access(path, F_OK) != 0) return 0;
        return no_devices(path, "does not load: ", why);
    }
    const char *lacking = load_by_name(library);
    if (lacking && !load_from_table(library))
        return no_devices(path, "has no platform of OpenCL 1.2 or later, and lacks ", lacking);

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

// For a machine with drivers and no loader. Each file there holds the name of a library.
static size_t devices_of_a_vendor(cl_device_id *devices) {
    const char *folder = "/etc/OpenCL/vendors";
    DIR *listing = opendir(folder);
    if (!listing) return 0;
    size_t count = 0;
    for (struct dirent *entry; !count && (entry = readdir(listing));) {
        char path[512], library[512] = "";
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        int file = strstr(entry->d_name, ".icd") ? open(path, O_RDONLY) : -1;
        if (file < 0) continue;
        if (read(file, library, sizeof library - 1) > 0) {
            library[strcspn(library, "\r\n")] = 0;
            count = devices_of(library, true, devices);
        }
        close(file);
    }
    closedir(listing);
    return count;
}

size_t find_devices(cl_device_id devices[MOST_DEVICES]) {
    const char *named = getenv("KHARNESS_OPENCL");
    if (named && *named) return devices_of(named, true, devices);
    size_t count = 0;
    for (size_t i = 0; !count && i < sizeof LIBRARIES / sizeof *LIBRARIES; i++)
        count = devices_of(LIBRARIES[i], false, devices);
    if (!count) count = devices_of_a_vendor(devices);
    if (!count && !*opencl_problems)
        no_devices("libOpenCL.so", "is in none of the usual places", "");
    return count;
}
