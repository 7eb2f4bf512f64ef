// The agent's messages. devices/remote/wire.py describes them, and is the other side.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tensors cross the wire as little-endian bytes"
#endif

#define VERSION "1"
enum { MOST_BYTES = 1 << 28, BLOCK = 256 };
enum { ANSWER = 1, PRINTED, BEAT, DIED };  // what the agent sends
enum { PING = 1, LIST, OPEN, COMPILE, SAVE, REFLECT, SUBGROUP, ROOM };
enum { ALLOCATE = ROOM + 1, BEGIN, WRITE, DISPATCH, READ, RELEASE };  // a run starts with BEGIN
enum { KEEP, FILL, COPY };  // what a patch does to a block

typedef struct {
    uint32_t size, kind;
} Header;

typedef struct {
    unsigned char *start;
    size_t size, room;
} Bytes;

// What is left to read of a message. Reading past its end is fatal.
typedef struct {
    const unsigned char *start;
    size_t size;
} Span;

// Ends the process, for a fault that is not the kernel's.
_Noreturn void give_up(const char *why);
void *zeroed(size_t size);

// Adds `size` bytes to the end, and gives them to be filled.
void *extend(Bytes *bytes, size_t size);
void put_raw(Bytes *bytes, const void *start, size_t size);
void put_number(Bytes *bytes, int64_t number);
void put_blob(Bytes *bytes, const void *start, size_t size);

const unsigned char *take_raw(Span *span, uint64_t size);
int64_t take_number(Span *span);
size_t take_at_most(Span *span, size_t most);
Span take_blob(Span *span);
const char *take_text(Span *span);

void apply_patch(Span *patch, unsigned char *content, size_t blocks);
void put_patch(Bytes *patch, const unsigned char *before, const unsigned char *now, size_t blocks);

// Performs one request. It is defined in verbs.c.
void perform(uint32_t verb, Span *request, Bytes *answer);
