/* The inputs that are worth editing, and whose turn it is.

   AFL++ knows nothing of the change, and takes long to get to a newcomer in its queue. Yet the next
   step into a format mostly starts from the last one, or from the input that came closest. */
#pragma once
#include "coverage.h"
#include "editing.h"

enum { MAX_POOL = 4096, MAX_POOLED_BYTES = 1 << 17, WEIGHT_OF_THE_CLOSEST = 24 };

typedef struct {
    Span input;
    Closeness closeness;
    enum novelty novelty;
    int succeeds, differs;
    /* Where it first differs from the input that it was made from. */
    size_t changed_at;
    /* Microseconds. */
    long spent;
} Entry;

static Entry pool[MAX_POOL];
static int pool_count, is_directed;
static Closeness best = {FAR, 0, 0};

static Span copy_of(Span span) { return (Span){memcpy(malloc(span.size), span.at, span.size), span.size}; }

static Entry *place_in_pool(Entry entry) {
    Entry *place = &pool[pool_count < MAX_POOL ? pool_count++ : below(MAX_POOL)];
    entry.input = copy_of(entry.input);
    free((void *)place->input.at);
    *place = entry;
    return place;
}

static Entry *entry_of(Span input) {
    for (Entry *entry = pool; entry < pool + pool_count; entry++)
        if (same(entry->input, input))
            return entry;
    return NULL;
}

/* The input of the last run, if that covered something new or it comes from outside. */
static Entry *add_to_pool(Span input, int is_given) {
    /* Once a changed function has run, the way there is no news. */
    Entry entry = {input, closeness_of_run(), novelty_of_run(best.nearest > 0 ? FAR : 0),
                   trace && trace->ending == SUCCEEDED, .changed_at = input.size};
    int has_new_edge = has_run_a_new_edge();
    if (!input.size || input.size > MAX_POOLED_BYTES || !(is_given || has_new_edge || entry.novelty))
        return NULL;
    best.nearest = entry.closeness.nearest < best.nearest ? entry.closeness.nearest : best.nearest;
    best.sum = entry.closeness.sum > best.sum ? entry.closeness.sum : best.sum;
    return place_in_pool(entry);
}

static float weight_of(const Entry *entry) {
    float share = best.sum ? entry->closeness.sum / best.sum : 0;
    share *= is_directed;
    float weight = 1 + WEIGHT_OF_THE_CLOSEST * share * share * (entry->closeness.nearest == best.nearest ? 1 : 0.25f);
    /* Most edits of an input that is turned down are turned down at the same place. */
    weight *= (entry->novelty || entry->differs ? 3 : 1) * (entry->succeeds ? 2 : 1);
    return weight / (1 + entry->input.size / 1024.0f);
}

/* Newcomers, or else the one that has had the least time for its weight. Of equals the latest. */
static Entry *next_entry(long time_of_a_visit) {
    Entry *next = NULL;
    float highest = 0, for_a_newcomer = below(3) ? 1000 : 1;
    for (Entry *entry = pool; entry < pool + pool_count; entry++) {
        float claim = weight_of(entry) / (entry->spent + time_of_a_visit) * (entry->spent ? 1 : for_a_newcomer);
        if (claim >= highest)
            next = entry, highest = claim;
    }
    return next;
}

/* One to borrow from, and rather a close one. */
static Span any_lender(void) {
    Entry *first = &pool[below(pool_count)], *second = &pool[below(pool_count)];
    return (weight_of(first) > weight_of(second) ? first : second)->input;
}
