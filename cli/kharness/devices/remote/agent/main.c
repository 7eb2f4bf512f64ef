// The agent: `agent VERSION SECONDS` serves OpenCL on its standard streams.
//
// A child performs the requests, and is the only process that loads a driver. Its parent relays
// them and never blocks, so it can tell the host that the child is busy or has died, and can end
// the child once the host has hung up or has been silent for SECONDS.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "wire.h"

enum { BEAT_MILLISECONDS = 200, PIECE = 1 << 16, BACKLOG = 1 << 22, PRINT_BACKLOG = 1 << 18 };

// When the child began the request that it is performing, or 0. The earlier requests of a run count
// as part of it, and the waits between them do not. Both processes see it.
static _Atomic int64_t *busy_since;

static int64_t milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// The child

static void read_all(int file, void *into, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = read(file, (char *)into + done, size - done);
        if (count > 0) done += count;
        else if (count == 0 || errno != EINTR) _exit(0);
    }
}

static void write_all(int file, const void *start, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(file, (const char *)start + done, size - done);
        if (count > 0) done += count;
        else if (errno != EINTR) _exit(0);
    }
}

static _Noreturn void serve(int requests, int answers) {
    Bytes request = {0}, answer = {0};
    int64_t spent = 0;
    for (;;) {
        Header header;
        read_all(requests, &header, sizeof header);
        if (header.size > MOST_BYTES) give_up("a request is too large");
        request.size = answer.size = 0;
        read_all(requests, extend(&request, header.size), header.size);
        if (header.kind == PING) continue;

        Span fields = {request.start, request.size};
        extend(&answer, sizeof header);
        if (header.kind <= BEGIN) spent = 0;
        *busy_since = milliseconds() - spent;
        perform(header.kind, &fields, &answer);
        spent = milliseconds() - *busy_since;
        *busy_since = 0;
        if (fields.size) give_up("a request is longer than its fields");
        if (answer.size > MOST_BYTES) give_up("an answer is too large");
        fflush(NULL);  // a kernel's printf
        header = (Header){answer.size - sizeof header, ANSWER};
        memcpy(answer.start, &header, sizeof header);
        write_all(answers, answer.start, answer.size);
    }
}

// The parent

typedef struct {
    Bytes bytes;
    size_t taken;
} Queue;

static size_t queued(const Queue *queue) { return queue->bytes.size - queue->taken; }

static void drop(Queue *queue, size_t size) {
    queue->taken += size;
    if (queue->taken < queued(queue)) return;  // so each byte is moved at most once on average
    memmove(queue->bytes.start, queue->bytes.start + queue->taken, queued(queue));
    queue->bytes.size = queued(queue);
    queue->taken = 0;
}

// Gives the number of bytes, or -1 at the end of the file.
static ssize_t take_in(int file, Queue *queue) {
    ssize_t count = read(file, extend(&queue->bytes, PIECE), PIECE);
    queue->bytes.size -= PIECE - (count > 0 ? count : 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    return count > 0 ? count : -1;
}

// False if nothing reads the file any more.
static bool pass_on(Queue *queue, int file) {
    if (!queued(queue)) return true;
    ssize_t count = write(file, queue->bytes.start + queue->taken, queued(queue));
    if (count > 0) drop(queue, count);
    return count >= 0 || errno == EAGAIN || errno == EINTR;
}

static void post(Queue *queue, uint32_t kind, const void *start, size_t size) {
    put_raw(&queue->bytes, &(Header){size, kind}, sizeof(Header));
    put_raw(&queue->bytes, start, size);
}

typedef struct {
    pid_t pid;
    int requests, answers, prints;  // -1 once closed
    Queue partial;                  // an answer goes on only when it is whole
} Child;

// What a slow link cannot take is dropped, as holding it up would count as the kernel's time.
static void relay_prints(Child *child, Queue *to_host) {
    char text[PIECE];
    ssize_t count = read(child->prints, text, sizeof text);
    if (count > 0 && queued(to_host) < PRINT_BACKLOG) post(to_host, PRINTED, text, count);
    if (count == 0) child->prints = -1;
}

// True if the child may have more to say at once.
static bool relay_answers(Child *child, Queue *to_host) {
    Queue *partial = &child->partial;
    ssize_t count = take_in(child->answers, partial);
    if (count < 0) child->answers = -1;
    relay_prints(child, to_host);  // what a request printed comes before its answer
    Header header;
    while (queued(partial) >= sizeof header) {
        const unsigned char *start = partial->bytes.start + partial->taken;
        memcpy(&header, start, sizeof header);
        if (queued(partial) - sizeof header < header.size) break;
        put_raw(&to_host->bytes, start, sizeof header + header.size);
        drop(partial, sizeof header + header.size);
    }
    return count > 0;
}

static void report_if_dead(Child *child, Queue *to_host) {
    int status;
    if (!child->pid || waitpid(child->pid, &status, WNOHANG) != child->pid) return;
    kill(-child->pid, SIGKILL);  // such as a linker that the driver started
    while (relay_answers(child, to_host)) continue;
    int64_t code = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    post(to_host, DIED, &code, sizeof code);
    child->pid = 0;
    child->answers = child->prints = -1;
}

static void relay(Child *child, int64_t patience) {
    static Queue to_child, to_host;
    const char greeting[] = "kharness agent " VERSION "\n";
    put_raw(&to_host.bytes, greeting, strlen(greeting));
    int64_t heard = milliseconds(), beaten = heard;
    while (pass_on(&to_host, 1)) {
        if (!pass_on(&to_child, child->requests)) drop(&to_child, queued(&to_child));
        bool has_room = queued(&to_host) < BACKLOG, is_dying = child->pid && child->answers < 0;
        struct pollfd files[] = {
            {0, POLLIN, 0},
            {has_room ? child->answers : -1, POLLIN, 0},
            {child->prints, POLLIN, 0},
            {queued(&to_child) ? child->requests : -1, POLLOUT, 0},
            {queued(&to_host) ? 1 : -1, POLLOUT, 0},
        };
        poll(files, sizeof files / sizeof *files, is_dying ? 1 : BEAT_MILLISECONDS / 2);
        int64_t now = milliseconds();
        ssize_t count = files[0].revents ? take_in(0, &to_child) : 0;
        if (count > 0) heard = now;
        if (count < 0 || now - heard > patience) return;
        if (files[2].revents) relay_prints(child, &to_host);
        if (files[1].revents) relay_answers(child, &to_host);
        report_if_dead(child, &to_host);
        if (now - beaten >= BEAT_MILLISECONDS) {
            int64_t since = *busy_since, busy = since && since < now ? now - since : 0;
            post(&to_host, BEAT, &busy, sizeof busy);
            beaten = now;
        }
    }
}

static Child start_child(void) {
    int requests[2], answers[2], prints[2];
    if (pipe2(requests, O_CLOEXEC) || pipe2(answers, O_CLOEXEC) || pipe2(prints, O_CLOEXEC))
        give_up("the agent cannot open a pipe");
    pid_t parent = getpid(), pid = fork();
    if (pid < 0) give_up("the agent cannot start a process");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent) _exit(0);
        setpgid(0, 0);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0);
        dup2(prints[1], 1);
        dup2(prints[1], 2);
        close(requests[1]), close(answers[0]), close(prints[0]), close(prints[1]);
        serve(requests[0], answers[1]);
    }
    close(requests[0]), close(answers[1]), close(prints[1]);
    return (Child){.pid = pid, .requests = requests[1], .answers = answers[0], .prints = prints[0]};
}

int main(int count, char **arguments) {
    if (count != 3 || strcmp(arguments[1], VERSION) != 0)
        give_up("this is version " VERSION " of kharness's agent, and the host needs another");
    busy_since =
        mmap(NULL, sizeof *busy_since, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (busy_since == MAP_FAILED) give_up("the agent ran out of memory");
    static Child child;
    child = start_child();
    signal(SIGPIPE, SIG_IGN);
    int files[] = {0, 1, child.requests, child.answers, child.prints};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        fcntl(files[i], F_SETFL, fcntl(files[i], F_GETFL) | O_NONBLOCK);
    relay(&child, 1000 * (int64_t)atoi(arguments[2]));
    if (child.pid) {
        kill(-child.pid, SIGKILL);
        kill(child.pid, SIGKILL);
        waitpid(child.pid, NULL, 0);
    }
    return 0;
}
