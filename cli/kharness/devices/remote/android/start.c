// What an arm64 Android program needs in place of the NDK's start files, if it was compiled with
// musl's headers and runs on bionic.
//
// Those headers serve because, on arm64, the types and constants that the agent uses are the same
// in both libraries. That does not hold on 32-bit CPUs, where RTLD_NOW, off_t and time_t differ,
// nor for the whole of libc: struct sigaction, sigset_t and sysconf's numbers differ on arm64 too.

typedef int Main(int count, char **arguments);
Main main;

// bionic's own.
int *__errno(void);
_Noreturn void __libc_init(void *stack, void *unused, Main *program, void *const *arrays);

// musl's errno.h calls this.
int *__errno_location(void) { return __errno(); }

__attribute__((used)) static _Noreturn void enter(void *stack) {
    // Where the constructors and destructors are, and how many. The agent has none.
    static void *const arrays[6];
    __libc_init(stack, 0, main, arrays);
}

// The kernel leaves the arguments at the top of the stack, so no C may run before it is noted.
// A zero frame pointer and return address end a backtrace.
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl _start\n"
        "_start:\n"
        "    mov x0, sp\n"
        "    mov fp, xzr\n"
        "    mov lr, xzr\n"
        "    b enter\n"
        ".popsection\n");
