// What main.c is written with. host.c calls OpenCL, judge.c looks at the results, oclgrind.c at a
// simulator's log, and run.c watches over them.
#pragma once

#include <math.h>

#include "memory.h"
// After OpenCL's own declarations.
#include "constants.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the data files are little-endian"
#endif

typedef int8_t cl_char;
typedef uint8_t cl_uchar;
typedef int16_t cl_short;
typedef uint16_t cl_ushort;
typedef int64_t cl_long;
typedef uint16_t cl_half;
typedef float cl_float;
typedef double cl_double;

// The exit status.
typedef enum { PASSED, FAILED, CANNOT_RUN, UNDECIDED } Verdict;

// Memory that holds no data holds poison: the guard zones, any padding, and the outputs before the
// launch. No single value shows every fault, so the kernels run once with each of four.
enum { FILLS = 4, SMALL_FILL = 3 };

// A buffer or an image.
typedef struct {
    const char *name;
    const char *file;  // its `shape.size` bytes before the launch, once for each fill
    Shape shape;
    // Set as the program runs.
    Memory memory;
    unsigned char *fills, *before, *after, *after_first;
} Buffer;

// The records of a region's files. Those but Run have one record for each value.

typedef struct {
    uint64_t bit;   // where the value starts in its buffer
    int64_t index;  // row-major in the region's axes, or else in elements from the data's start
} Place;

// Values that are neighbours both in the buffer and by index.
typedef struct {
    Place first;
    uint64_t length;
} Run;

typedef struct {
    uint64_t lowest, highest;  // the right values lie from one to the other; these are their bits
    double expected, limit;    // to be printed; and a NaN is right only where `expected` is one
} Allowed;

typedef struct {
    uint64_t word;    // what the device gave when this folder was made
    uint64_t blamed;  // whether the check found fault with it
} Seen;

typedef enum { UNSIGNED, SIGNED, UNORM, SNORM, FLOAT, BFLOAT } Type;

enum {
    UNCHANGED = 1,  // the kernels must leave it alone
    IN_RANGE = 2,   // each value must be as `allowed_file` says
    STEADY = 4,     // it must have the same bits with every fill
};

typedef struct {
    const char *name;  // or NULL
    int64_t length;    // 0 ends a list of axes
} Axis;

// Values in one buffer that are judged alike.
typedef struct {
    const char *name, *description;
    const Buffer *buffer;
    Type type;
    int bits;
    size_t count, run_count;
    const Axis *axes;
    int rules;
    const char *places_file, *allowed_file, *seen_file;  // the last repeats for each sighting
    // Set as the program runs.
    Place *places;
    Allowed *allowed;
    Seen *seen;
} Region;

// One set of outputs that a check was shown.
typedef struct {
    bool is_rejected;
    size_t unordered;  // the check sorts this many values first, so their order does not matter
} Sighting;

// A condition in Python, which cannot run here. Only its verdicts on a few outputs are known.
typedef struct {
    const char *text;
    Region **seen;  // its own output, and the others that it reads
    int sighting_count;
    const Sighting *sightings;
    bool rejects_untouched;  // the outputs as they are before the launch with SMALL_FILL
    bool left_poison;        // the fills together showed values that hold poison
    // Set as the program runs.
    bool is_unknown;  // some run matched no sighting
    int latest;       // the sighting that the last run matched
} Check;

// All lists end with NULL.
typedef struct Test {
    const char *title;
    // A kernel may take one stride for several tensors, so it has to pass only one layout.
    const char *layout;
    const struct Test *alternative;
    const char *const *oclgrind_reports;  // NULL, unless only Oclgrind shows the fault
    double timeout;  // seconds, for the launches of one run
    void (*build)(void);
    void (*launch)(void);  // NULL if the programs are only built
    Buffer *const *buffers;
    Region *const *regions;
    Check *const *checks;
    const char *const *unjudged;
} Test;

// host.c, for main.c. Each ends the program if it fails.
void require_feature(const char *name);
void require_subgroup_size(cl_kernel kernel, cl_uint dimensions, const size_t *local,
                           size_t wanted);
cl_program build_program(const char *file, const char *options);
cl_kernel create_kernel(cl_program program, const char *name);
// Passes a sub-buffer, which starts at the data and holds some of the rear guard zone.
void set_buffer(cl_kernel kernel, cl_uint index, Buffer *buffer, size_t offset, size_t size);
void set_image(cl_kernel kernel, cl_uint index, Buffer *image);
void set_null(cl_kernel kernel, cl_uint index);
void set_local(cl_kernel kernel, cl_uint index, size_t bytes);
void set_sampler(cl_kernel kernel, cl_uint index, bool normalised, cl_uint address, cl_uint filter);
void set_value(cl_kernel kernel, cl_uint index, const void *value, size_t size);
// Waits for the earlier stages, so that a crash is laid to the right one.
void begin_stage(const char *name);
void enqueue(cl_kernel kernel, cl_uint dimensions, const size_t *global, const size_t *local);
// Passes a scalar or a vector.
#define SET_VALUE(kernel, index, type, ...) \
    set_value(kernel, index, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define SIZES(...) ((const size_t[]){__VA_ARGS__})

// host.c, for run.c.
const char *choose_device(const char *wanted);  // gives its name
void create_buffer(Buffer *buffer);
void run_once(const Test *test, int fill);

// judge.c. The judges give the number of faults, and with `aloud` describe them.
void load_tables(const Test *test);
int judge_run(const Test *test, int fill, bool aloud);
int judge_all_runs(const Test *test);

// oclgrind.c. The first comes before OpenCL is loaded. The second ends the program on any report.
void prepare_oclgrind(const char *const *known_reports);
void judge_oclgrind_log(const char *const *known_reports);

// run.c
int reproduce(const Test *test, int argc, char **argv);
// A size of 0 takes the file whatever its size. A zero byte follows the content.
void *read_file(const char *name, size_t size);
void *allocate(size_t size);
// Says who is to blame if the process now dies, or takes longer than `seconds`.
void begin(const char *culprit, Verdict if_lost, double seconds);
void blame(const char *culprit);
void restart_clock(void);
_Noreturn void finish(Verdict verdict, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
