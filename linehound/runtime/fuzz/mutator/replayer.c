/* The custom mutator of a second afl-fuzz, which has the other side. It edits nothing, and only
   runs the inputs of each batch that it is handed (other_side.h). */
#include "protocol.h"
#include "batch.h"
#include "clock.h"

/* A side that hangs on many inputs leaves the rest of their batch unanswered. */
enum { TIME_PER_BATCH = 2 * SECOND };

void *afl_custom_init(void *afl, unsigned seed) {
    trace = shared_trace();
    open_batch();
    watch_lines();
    return batch;
}

void afl_custom_deinit(void *state) {}

size_t afl_custom_post_process(void *state, unsigned char *input, size_t size,
                               unsigned char **result) {
    clear_last_run();
    *result = input;
    return size;
}

unsigned afl_custom_fuzz_count(void *state, const unsigned char *entry, size_t size) { return ENDLESS_TURN; }

size_t afl_custom_fuzz(void *state, unsigned char *entry, size_t size, unsigned char **result,
                       unsigned char *other, size_t other_size, size_t max_size) {
    static unsigned next;
    static long deadline;
    if (next)
        read_outcome(&batch->runs[next - 1].outcome);
    else {
        list_flagged(&batch->flagged);
        sem_init(&batch->asked, 1, 0);
        sem_init(&batch->answered, 1, 0);
        __atomic_store_n(&batch->is_served, 1, __ATOMIC_RELEASE);
    }
    if (!next || next >= batch->count || next == BATCH_RUNS || microseconds() > deadline) {
        if (next)
            sem_post(&batch->answered);
        while (sem_wait(&batch->asked)) {}
        next = 0, deadline = microseconds() + TIME_PER_BATCH;
    }
    *result = batch->runs[next].input;
    size = batch->runs[next++].size;
    return size < MAX_COMPARED_INPUT ? size : MAX_COMPARED_INPUT;
}
