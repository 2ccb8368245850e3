/* An AFL++ custom mutator with five jobs.

   It hands the running fuzzer the files 0, 1, 2, ... of $LINEHOUND_INBOX as they appear, since
   AFL++'s own import looks only once a minute.

   It keeps the numbers of executions and of compared inputs in the file $LINEHOUND_COUNT, since
   AFL++ writes none in its first minute.

   It restores the test's other files (restoring.h).

   With $LINEHOUND_TOKENS, a folder of words, it also makes edits of its own (visits.h).

   With $LINEHOUND_WAYS, it compares its runs with those of the other side (other_side.h). */
#include "protocol.h"
#include "other_side.h"
#include "slow_runs.h"

enum { CALLS_PER_TURN = 2048 };

static unsigned next_file, waiting;
static int makes_edits, edits_alone, has_begun;
static uint64_t executions, *counts;
static Span last_run;
static unsigned char handed[MAX_BYTES];

void *afl_custom_init(void *afl, unsigned seed) {
    static unsigned char stored[MAX_WORDS][129];
    makes_edits = getenv("LINEHOUND_TOKENS") != NULL;
    edits_alone = getenv("AFL_CUSTOM_MUTATOR_ONLY") != NULL;
    for (ssize_t size; makes_edits && word_count < MAX_WORDS; word_count++) {
        if ((size = read_file(numbered("LINEHOUND_TOKENS", word_count), stored[word_count], 128)) <= 0)
            break;
        words[word_count] = (Span){stored[word_count], size};
    }
    own_name = spelled(getenv("LINEHOUND_OWN_NAME"));
    trace = shared_trace();
    traces = trace && getenv("LINEHOUND_COMPARED");
    edits_arguments = getenv("LINEHOUND_ARGUMENTS") != NULL;
    for (; option_count < word_count && words[option_count].at[0] == '-'; option_count++) {}
    is_directed = getenv("LINEHOUND_DIRECTED") != NULL;
    open_batch();
    watch_lines();
    start_comparing();
    counts = shared_file("LINEHOUND_COUNT", 2 * sizeof *counts);
    srandom(seed);
    return &next_file;
}

void afl_custom_deinit(void *state) {}

/* AFL++ runs each seed a few times in a row before it begins. */
static void take_in_seed(Span next) {
    static Span seed;
    if (same(seed, next))
        return;
    add_to_pool(seed, 1);
    free((void *)seed.at);
    seed = copy_of(next);
}

/* AFL++ runs each seed and each find up to eight times more, which can take most of a round. What
   it learns from that is only for its own edits. */
static int skips_repeat(Span input) {
    static uint64_t last;
    uint64_t hash = hash_of(input, 0);
    trace->is_skipped = hash == last && !trace->is_wanted;
    last = hash;
    /* The map is about to be emptied. */
    if (trace->is_skipped)
        has_run_a_new_edge();
    return trace->is_skipped;
}

/* Called before each execution. The count appears with the first entry, so that a fuzzer which
   fails on its seeds has none. */
size_t afl_custom_post_process(void *state, unsigned char *input, size_t size,
                               unsigned char **result) {
    last_run = (Span){*result = input, size};
    if (edits_alone && trace && skips_repeat(last_run))
        return size;
    if (makes_edits && !has_begun)
        take_in_seed(last_run);
    if (batch)
        compare_before(last_run, !has_begun);
    if (makes_edits && has_begun && trace) {
        static long last_start;
        long start = microseconds();
        trace->time_limit = limit_after(last_start ? start - last_start : 0);
        last_start = start;
    }
    clear_last_run();
    executions++;
    if (has_begun && counts)
        counts[0] = executions, counts[1] = compared;
    return size;
}

/* Called just after the run that found it. */
uint8_t afl_custom_queue_new_entry(void *state, const char *name, const char *source) {
    if (makes_edits && has_begun) {
        note_find(last_run);
        keep_last_run(1);
    }
    return 0;
}

static void look_at_inbox(void) {
    for (waiting = 0; !access(numbered("LINEHOUND_INBOX", next_file + waiting), R_OK);)
        waiting++;
}

/* If AFL++ makes no edits, it has no need to choose among its entries, which it knows too little. */
unsigned afl_custom_fuzz_count(void *state, const unsigned char *entry, size_t size) {
    if (makes_edits && !has_begun)
        take_in_seed(spelled(""));
    has_begun = 1;
    look_at_inbox();
    begin_turn();
    return edits_alone ? ENDLESS_TURN : waiting + makes_edits * CALLS_PER_TURN;
}

size_t afl_custom_fuzz(void *state, unsigned char *entry, size_t size, unsigned char **result,
                       unsigned char *other, size_t other_size, size_t max_size) {
    Span made = NONE;
    if (makes_edits)
        after_run(last_run);
    if (edits_alone && now > turn_ends)
        look_at_inbox(), begin_turn();
    if (waiting) {
        ssize_t size = read_file(numbered("LINEHOUND_INBOX", next_file++), handed, MAX_BYTES);
        made = to_run((Span){handed, size > 0 ? size : 0}, HANDED);
        waiting--;
    } else if (makes_edits)
        made = next_edit();
    *result = made.size ? (unsigned char *)made.at : handed;
    return made.size < max_size ? made.size : max_size;
}

const char *afl_custom_describe(void *state, size_t max_length) { return "linehound"; }
