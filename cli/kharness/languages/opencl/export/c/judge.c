// Compares memory after a run with the tables that expected.h names.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "repro.h"

enum { MOST_SHOWN = 8 };

static void *table(const char *file, size_t count, size_t record) {
    if (!file) return NULL;
    if (count > SIZE_MAX / record) finish(CANNOT_RUN, "%s is too large", file);
    return read_file(file, count * record);
}

static void load_places(Region *region) {
    const char *file = region->places_file;
    if (region->count >= SIZE_MAX / sizeof(Place)) finish(CANNOT_RUN, "%s is too large", file);
    Run *runs = table(file, region->run_count, sizeof(Run));
    region->places = allocate((region->count + 1) * sizeof(Place));
    uint64_t bits = (uint64_t)region->bits, last = (uint64_t)region->buffer->shape.size * 8 - bits;
    size_t filled = 0;
    for (const Run *run = runs; run < runs + region->run_count; run++) {
        for (uint64_t i = 0; i < run->length; i++) {
            Place place = {run->first.bit + i * bits, run->first.index + (int64_t)i};
            if (filled == region->count || place.bit > last)
                finish(CANNOT_RUN, "%s is damaged", file);
            region->places[filled++] = place;
        }
    }
    if (filled < region->count) finish(CANNOT_RUN, "%s is damaged", file);
    free(runs);
}

static void load(Region *region, int sightings) {
    load_places(region);
    region->allowed = table(region->allowed_file, region->count, sizeof(Allowed));
    region->seen = table(region->seen_file, region->count, (size_t)sightings * sizeof(Seen));
}

void load_tables(const Test *test) {
    for (Region *const *region = test->regions; *region; region++) load(*region, 0);
    for (Check *const *check = test->checks; *check; check++)
        for (Region **region = (*check)->seen; *region; region++)
            load(*region, (*check)->sighting_count);
}

// The bits of a region's value `i` in a copy of its buffer.
static uint64_t word_in(const unsigned char *bytes, const Region *region, size_t i) {
    uint64_t bit = region->places[i].bit, word = 0;
    if (region->bits == 4) return bytes[bit / 8] >> bit % 8 & 15;
    memcpy(&word, bytes + bit / 8, (size_t)region->bits / 8);
    return word;
}

static uint64_t got(const Region *region, size_t i) {
    return word_in(region->buffer->after, region, i);
}

static int64_t as_signed(const Region *region, uint64_t word) {
    uint64_t sign = (uint64_t)1 << (region->bits - 1);
    return (int64_t)((word ^ sign) - sign);
}

static double from_half(uint64_t word) {
    int exponent = word >> 10 & 31, fraction = word & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return word >> 15 ? -size : size;
}

// For the types that are not integers.
static double as_real(const Region *region, uint64_t word) {
    if (region->type == UNORM) return (double)word / (ldexp(1, region->bits) - 1);
    if (region->type == SNORM)
        return fmax((double)as_signed(region, word) / (ldexp(1, region->bits - 1) - 1), -1);
    if (region->type == FLOAT && region->bits == 16) return from_half(word);
    union { uint64_t word; double value; } wide = {word};
    union { uint32_t word; float value; } single = {(uint32_t)word};
    if (region->type == BFLOAT) single.word <<= 16;
    return region->bits == 64 ? wide.value : single.value;
}

static bool is_at_most(const Region *region, uint64_t one, uint64_t other) {
    if (region->type == UNSIGNED) return one <= other;
    if (region->type == SIGNED) return as_signed(region, one) <= as_signed(region, other);
    return as_real(region, one) <= as_real(region, other);
}

static bool is_integer(const Region *region) {
    return region->type == SIGNED || region->type == UNSIGNED;
}

static void print_word(const char *label, const Region *region, uint64_t word) {
    fputs(label, stdout);
    if (region->type == UNSIGNED) {
        printf("%" PRIu64, word);
    } else if (region->type == SIGNED) {
        printf("%" PRId64, as_signed(region, word));
    } else {
        printf("%.*g", region->bits == 64 ? 17 : 9, as_real(region, word));
    }
}

static void print_place(const Region *region, size_t i) {
    int64_t index = region->places[i].index, step = 1;
    if (!region->axes) {
        printf("  element %" PRId64 " from the start of '%s'", index, region->name);
        return;
    }
    for (const Axis *axis = region->axes; axis->length; axis++) step *= axis->length;
    printf("  %s(", region->name);
    for (const Axis *axis = region->axes; axis->length; axis++) {
        step /= axis->length;
        if (axis != region->axes) fputs(", ", stdout);
        if (axis->name) printf("%s=", axis->name);
        printf("%" PRId64, index / step % axis->length);
    }
    putchar(')');
}

// One way for a value to be wrong.
typedef struct {
    const char *heading;  // goes before the region's description
    bool (*is_wrong)(const Region *region, size_t i, int sighting);
    void (*explain)(const Region *region, size_t i);
} Fault;

static bool is_changed(const Region *region, size_t i, int sighting) {
    (void)sighting;
    return got(region, i) != word_in(region->buffer->before, region, i);
}

static void explain_change(const Region *region, size_t i) {
    print_word(", was ", region, word_in(region->buffer->before, region, i));
}

static bool is_out_of_range(const Region *region, size_t i, int sighting) {
    (void)sighting;
    Allowed allowed = region->allowed[i];
    uint64_t word = got(region, i);
    if (!is_integer(region) && isnan(as_real(region, word))) return !isnan(allowed.expected);
    return !is_at_most(region, allowed.lowest, word) || !is_at_most(region, word, allowed.highest);
}

static void explain_if_unwritten(const Region *region, size_t i) {
    if (!is_changed(region, i, 0)) fputs("; it held that before the launch", stdout);
}

static void explain_range(const Region *region, size_t i) {
    Allowed allowed = region->allowed[i];
    if (is_integer(region) && allowed.lowest == allowed.highest) {
        print_word(", expected ", region, allowed.lowest);  // a double would lose digits
    } else {
        printf(", expected %.*g", region->bits == 64 ? 17 : 9, allowed.expected);
    }
    printf(" (limit %.2g)", allowed.limit);
    explain_if_unwritten(region, i);
}

static bool is_unsteady(const Region *region, size_t i, int sighting) {
    (void)sighting;
    return got(region, i) != word_in(region->buffer->after_first, region, i);
}

static void explain_unsteadiness(const Region *region, size_t i) {
    print_word(", but in the first run ", region, word_in(region->buffer->after_first, region, i));
}

static bool is_blamed(const Region *region, size_t i, int sighting) {
    return region->seen[(size_t)sighting * region->count + i].blamed;
}

static const Fault CHANGE = {"written to", is_changed, explain_change};
static const Fault RANGE = {"wrong in", is_out_of_range, explain_range};
static const Fault UNSTEADINESS = {"changed with the poison, or by chance, in", is_unsteady,
                                   explain_unsteadiness};
static const Fault REJECTION = {"rejected by the check of", is_blamed, explain_if_unwritten};
static const Fault POISON = {"left holding poison in", is_blamed, explain_if_unwritten};

static bool has(const Fault *fault, const Region *region, int sighting, bool aloud) {
    size_t count = 0, shown = 0;
    for (size_t i = 0; i < region->count; i++) count += fault->is_wrong(region, i, sighting);
    if (!count || !aloud) return count > 0;
    printf("%zu %s %s %s:\n", count, count == 1 ? "value" : "values", fault->heading,
           region->description);
    for (size_t i = 0; i < region->count && shown < MOST_SHOWN; i++) {
        if (!fault->is_wrong(region, i, sighting)) continue;
        print_place(region, i);
        print_word(": got ", region, got(region, i));
        fault->explain(region, i);
        putchar('\n');
        shown++;
    }
    if (count > shown) printf("  and %zu more\n", count - shown);
    return true;
}

static int by_bits(const void *one, const void *other) {
    uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

// Whether a region's first `count` values are those that were seen, in any order.
static bool has_same_values(const Region *region, const Seen *seen, size_t count) {
    if (!count) return true;
    uint64_t *now = allocate(2 * count * sizeof *now), *then = now + count;
    for (size_t i = 0; i < count; i++) {
        now[i] = got(region, i);
        then[i] = seen[i].word;
    }
    qsort(now, count, sizeof *now, by_bits);
    qsort(then, count, sizeof *then, by_bits);
    bool is_same = !memcmp(now, then, count * sizeof *now);
    free(now);
    return is_same;
}

static bool is_as_seen(const Check *check, int sighting) {
    for (Region **each = check->seen; *each; each++) {
        const Seen *seen = (*each)->seen + (size_t)sighting * (*each)->count;
        size_t unordered = each == check->seen ? check->sightings[sighting].unordered : 0;
        for (size_t i = unordered; i < (*each)->count; i++)
            if (got(*each, i) != seen[i].word) return false;
        if (!has_same_values(*each, seen, unordered)) return false;
    }
    return true;
}

static bool is_untouched(const Check *check) {
    for (Region **each = check->seen; *each; each++)
        if (has(&CHANGE, *each, 0, false)) return false;
    return true;
}

static bool fails_check(Check *check, int fill, bool aloud) {
    for (check->latest = 0; check->latest < check->sighting_count; check->latest++) {
        if (!is_as_seen(check, check->latest)) continue;
        if (!check->sightings[check->latest].is_rejected) return false;
        has(&REJECTION, check->seen[0], check->latest, aloud);
        if (aloud) printf("  these are the very values that failed: %s\n", check->text);
        return true;
    }
    check->is_unknown = true;
    if (fill != SMALL_FILL || !check->rejects_untouched || !is_untouched(check)) return false;
    if (aloud)
        printf("%s is as it was before the launch, which fails: %s\n", check->seen[0]->description,
               check->text);
    return true;
}

int judge_run(const Test *test, int fill, bool aloud) {
    int faults = 0;
    for (Region *const *each = test->regions; *each; each++) {
        const Region *region = *each;
        faults += (region->rules & UNCHANGED && has(&CHANGE, region, 0, aloud)) ||
                  (region->rules & IN_RANGE && has(&RANGE, region, 0, aloud)) ||
                  (region->rules & STEADY && has(&UNSTEADINESS, region, 0, aloud));
    }
    for (Check *const *check = test->checks; *check; check++)
        faults += fails_check(*check, fill, aloud);
    return faults;
}

// One run cannot tell poison from a right value that looks like it.
int judge_all_runs(const Test *test) {
    int faults = 0;
    for (Check *const *check = test->checks; *check; check++)
        if ((*check)->left_poison && !(*check)->is_unknown)
            faults += has(&POISON, (*check)->seen[0], (*check)->latest, true);
    return faults;
}
