// Runs the test in a child process, so that a crash or a hang can be reported.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "repro.h"

static const char *const FILL_NAMES[FILLS] = {"NaN", "large positive", "large negative", "small"};
static const char *const VERDICT_NAMES[] = {"PASS", "FAIL", "CANNOT RUN", "UNDECIDED"};
static const char USAGE[] =
    "usage: repro [--no-fork] [DEVICE]\n"
    "  DEVICE     part of the device's or the driver's name, or cpu, or gpu\n"
    "  --no-fork  for a debugger: a crash or a hang is then not caught\n";
// Seconds. The time limit is meant for kernels, so a short one does not hurry the rest.
static const double LEAST_PATIENCE = 60;
// Some drivers generate machine code at the first launch.
static const double FIRST_LAUNCH_GRACE = 2;

// What the child is doing, in memory that the parent can read.
static volatile struct {
    const char *culprit;
    Verdict verdict;
    bool is_finished;
    double seconds;
    unsigned step;  // changes when the others have
} *progress;

static char folder[4096];
static bool reads_oclgrind_log;

void begin(const char *culprit, Verdict if_lost, double seconds) {
    progress->culprit = culprit;
    progress->verdict = if_lost;
    progress->seconds = seconds;
    restart_clock();
}

void blame(const char *culprit) {
    progress->culprit = culprit;
}

void restart_clock(void) {
    progress->step++;
}

void finish(Verdict verdict, const char *format, ...) {
    va_list values;
    va_start(values, format);
    printf("%s: ", VERDICT_NAMES[verdict]);
    vprintf(format, values);
    va_end(values);
    putchar('\n');
    fflush(stdout);
    if (progress) {
        progress->verdict = verdict;
        progress->is_finished = true;
    }
    _exit((int)verdict);  // after a fault, a driver may hang in its own clean-up
}

void *allocate(size_t size) {
    void *bytes = calloc(size, 1);
    if (!bytes) finish(CANNOT_RUN, "out of memory");
    return bytes;
}

// The executable's own folder if it holds the source, or else the working directory.
static void find_folder(void) {
    char source[sizeof folder + 16];
    ssize_t length = readlink("/proc/self/exe", folder, sizeof folder - 1);
    char *slash = length > 0 ? strrchr(folder, '/') : NULL;
    if (slash) slash[1] = '\0';
    snprintf(source, sizeof source, "%skernel.cl", folder);
    if (!slash || access(source, F_OK) != 0) folder[0] = '\0';
}

void *read_file(const char *name, size_t size) {
    char path[sizeof folder + 256];
    snprintf(path, sizeof path, "%s%s", folder, name);
    struct stat facts;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &facts) != 0)
        finish(CANNOT_RUN, "cannot read %s: %s", path, strerror(errno));
    if (!size) size = (size_t)facts.st_size;
    char *content = allocate(size + 1);
    if (fread(content, 1, size + 1, file) != size)
        finish(CANNOT_RUN, "%s should have %zu bytes", path, size);
    fclose(file);
    return content;
}

// With no fault to show, only a test that looked at everything has passed.
static bool is_whole(const Test *test) {
    int gaps = 0;
    for (const char *const *text = test->unjudged; *text; text++, gaps++)
        printf("not judged: %s\n", *text);
    for (Check *const *check = test->checks; *check; check++) {
        if (!(*check)->is_unknown) continue;
        printf("not judged: %s holds values that its check, in Python, has not seen: %s\n",
               (*check)->seen[0]->description, (*check)->text);
        gaps++;
    }
    if (test->oclgrind_reports && !reads_oclgrind_log) {
        printf("not judged: what only 'oclgrind ./repro' shows: %s\n", *test->oclgrind_reports);
        gaps++;
    }
    return !gaps;
}

// Gives the number of runs that went wrong.
static int run_all_fills(const Test *test) {
    begin("preparing the memory", CANNOT_RUN, INFINITY);
    for (Buffer *const *buffer = test->buffers; *buffer; buffer++) create_buffer(*buffer);
    load_tables(test);
    int failed_runs = 0;
    for (int fill = 0; fill < FILLS; fill++) {
        printf("run %d of %d, with %s poison\n", fill + 1, FILLS, FILL_NAMES[fill]);
        // A simulator's slowness is no fault of the kernel's.
        Verdict if_lost = reads_oclgrind_log ? CANNOT_RUN : FAILED;
        begin("the kernel", if_lost, test->timeout + (fill ? 0 : FIRST_LAUNCH_GRACE));
        run_once(test, fill);
        begin("the host, after the kernel,", FAILED, INFINITY);
        if (reads_oclgrind_log) judge_oclgrind_log(test->oclgrind_reports);
        if (!judge_run(test, fill, !failed_runs)) continue;
        if (failed_runs++) puts("  wrong too");
    }
    if (!failed_runs && judge_all_runs(test)) return FILLS;
    return failed_runs;
}

static _Noreturn void run(const Test *first, const char *device) {
    double patience = fmax(first->timeout, LEAST_PATIENCE);
    begin("opening the device", CANNOT_RUN, patience);
    if (first->oclgrind_reports) prepare_oclgrind(first->oclgrind_reports);
    const char *name = choose_device(device);
    reads_oclgrind_log = first->oclgrind_reports && strstr(name, "Oclgrind");
    int failed_runs = 0;
    bool is_undecided = false;
    for (const Test *test = first; test; test = test->alternative) {
        if (test->layout) puts(test->layout);
        begin("the compiler", FAILED, patience);
        test->build();
        failed_runs = test->launch ? run_all_fills(test) : 0;
        if (failed_runs) continue;
        if (is_whole(test)) finish(PASSED, "every value is right, and nothing else was written");
        is_undecided = true;
    }
    if (is_undecided) finish(UNDECIDED, "no fault is certain, but see what was not judged, above");
    if (first->alternative) finish(FAILED, "every layout went wrong");
    finish(FAILED, "%d of %d runs went wrong", failed_runs, FILLS);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int watch(pid_t child) {
    int status = 0;
    unsigned step = 0;
    double since = now();
    while (waitpid(child, &status, WNOHANG) == 0) {
        double seconds = progress->seconds;
        if (progress->step != step) {
            step = progress->step;
            since = now();
        } else if (now() - since > seconds && !progress->is_finished) {
            kill(child, SIGKILL);
            finish(progress->verdict, "hang: %s did not finish in %g s", progress->culprit,
                   seconds);
        }
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
    }
    if (progress->is_finished) return (int)progress->verdict;
    if (WIFSIGNALED(status))
        finish(progress->verdict, "crash: %s died of signal %d (%s)", progress->culprit,
               WTERMSIG(status), strsignal(WTERMSIG(status)));
    finish(progress->verdict, "crash: %s ended the process with status %d", progress->culprit,
           WEXITSTATUS(status));
}

int reproduce(const Test *test, int argc, char **argv) {
    const char *device = NULL;
    bool forks = true;
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--no-fork")) {
            forks = false;
        } else if (argv[i][0] == '-' || device) {
            fputs(USAGE, stderr);
            return CANNOT_RUN;
        } else {
            device = argv[i];
        }
    }
    setvbuf(stdout, NULL, _IOLBF, 0);  // or a crash would lose what was printed
    puts(test->title);
    find_folder();
    void *shared =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) finish(CANNOT_RUN, "mmap: %s", strerror(errno));
    progress = shared;
    begin("starting", CANNOT_RUN, INFINITY);
    signal(SIGCHLD, SIG_DFL);  // if it is ignored, a child's status is lost
    pid_t child = forks ? fork() : 0;
    if (child < 0) finish(CANNOT_RUN, "fork: %s", strerror(errno));
    if (child) return watch(child);
    if (forks) prctl(PR_SET_PDEATHSIG, SIGKILL);
    run(test, device ? device : "");
}
