#include "wire.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void give_up(const char *why) {
    const int status_of_the_agent = 70;  // sysexits.h's EX_SOFTWARE; no driver's abort gives it
    if (write(2, why, strlen(why)) > 0) (void)!write(2, "\n", 1);
    _exit(status_of_the_agent);
}

void *zeroed(size_t size) {
    void *start = calloc(1, size ? size : 1);
    if (!start) give_up("the agent ran out of memory");
    return start;
}

void *extend(Bytes *bytes, size_t size) {
    if (size > SIZE_MAX / 4 - bytes->size) give_up("the agent ran out of memory");
    if (!bytes->start || bytes->size + size > bytes->room) {
        bytes->room = 2 * (bytes->size + size) + 1;
        bytes->start = realloc(bytes->start, bytes->room);
        if (!bytes->start) give_up("the agent ran out of memory");
    }
    bytes->size += size;
    return bytes->start + bytes->size - size;
}

void put_raw(Bytes *bytes, const void *start, size_t size) {
    if (size) memcpy(extend(bytes, size), start, size);
}

void put_number(Bytes *bytes, int64_t number) { put_raw(bytes, &number, sizeof number); }

void put_blob(Bytes *bytes, const void *start, size_t size) {
    put_number(bytes, size);
    put_raw(bytes, start, size);
}

const unsigned char *take_raw(Span *span, uint64_t size) {
    if (size > span->size) give_up("a request is shorter than its fields");
    span->start += size;
    span->size -= size;
    return span->start - size;
}

int64_t take_number(Span *span) {
    int64_t number;
    memcpy(&number, take_raw(span, sizeof number), sizeof number);
    return number;
}

size_t take_at_most(Span *span, size_t most) {
    uint64_t number = take_number(span);
    if (number > most) give_up("a number in a request is out of range");
    return number;
}

Span take_blob(Span *span) {
    uint64_t size = take_number(span);
    return (Span){take_raw(span, size), size};
}

const char *take_text(Span *span) {
    Span text = take_blob(span);
    if (!text.size || text.start[text.size - 1]) give_up("a text in a request has no end");
    return (const char *)text.start;
}

void apply_patch(Span *patch, unsigned char *content, size_t blocks) {
    const unsigned char *actions = take_raw(patch, blocks);
    Span words = take_blob(patch), copies = take_blob(patch);
    for (size_t i = 0; i < blocks; i++, content += BLOCK) {
        if (actions[i] == COPY) {
            memcpy(content, take_raw(&copies, BLOCK), BLOCK);
        } else if (actions[i] == FILL) {
            int64_t word = take_number(&words);
            for (size_t at = 0; at < BLOCK; at += sizeof word)
                memcpy(content + at, &word, sizeof word);
        } else if (actions[i] != KEEP) {
            give_up("a patch has an unknown action");
        }
    }
    if (words.size || copies.size) give_up("a patch is longer than its blocks");
}

void put_patch(Bytes *patch, const unsigned char *before, const unsigned char *now, size_t blocks) {
    size_t actions = patch->size, changed = 0;
    for (size_t at = 0; at < blocks * BLOCK; at += BLOCK) {
        unsigned char action = memcmp(before + at, now + at, BLOCK) ? COPY : KEEP;
        changed += action == COPY;
        put_raw(patch, &action, 1);
    }
    put_blob(patch, NULL, 0);
    put_number(patch, changed * BLOCK);
    for (size_t i = 0; i < blocks; i++)
        if (patch->start[actions + i] == COPY) put_raw(patch, now + i * BLOCK, BLOCK);
}
