// For a fault that leaves every value right, and that only the Oclgrind simulator reports.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "repro.h"

enum { MOST_SHOWN_LINES = 20 };

static FILE *log_file;

void prepare_oclgrind(const char *const *known_reports) {
    log_file = tmpfile();
    if (!log_file) return;  // any other device can do without
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(log_file));
    setenv("OCLGRIND_LOG", path, true);
    setenv("OCLGRIND_DATA_RACES", "1", true);
    // This one also reports values that were read from images, so it runs only if it is needed.
    for (const char *const *report = known_reports; *report; report++)
        if (strcasestr(*report, "uninitiali")) setenv("OCLGRIND_UNINITIALIZED", "1", true);
    // The optimiser would drop an access whose result is not used.
    setenv("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable", true);
    setenv("OCLGRIND_LOCAL_MEM_SIZE", "16777216", false);
    setenv("OCLGRIND_CONSTANT_MEM_SIZE", "1073741824", false);
    setenv("OCLGRIND_GLOBAL_MEM_SIZE", "2147483647", false);
    setenv("OCLGRIND_MAX_WGSIZE", "8192", false);
}

void judge_oclgrind_log(const char *const *known_reports) {
    if (!log_file) finish(CANNOT_RUN, "there is no temporary file for Oclgrind's log");
    const char *found = NULL;
    bool is_fatal = false;
    int lines = 0;
    rewind(log_file);
    for (char line[1024]; fgets(line, sizeof line, log_file); lines++) {
        if (lines < MOST_SHOWN_LINES) fputs(line, stdout);
        for (const char *const *report = known_reports; *report && !found; report++)
            if (strstr(line, *report)) found = *report;
        is_fatal |= strstr(line, "OCLGRIND FATAL ERROR") != NULL;
    }
    if (found) finish(FAILED, "Oclgrind reports: %s", found);
    if (is_fatal) finish(CANNOT_RUN, "Oclgrind cannot run this kernel");
    if (lines) finish(UNDECIDED, "Oclgrind reports something other than the known fault");
}
