/* Has the other side run the same inputs, a batch at a time, and reports those that tell news.

   The fuzzer waits meanwhile, so that the two take no more than one core. */
#include "visits.h"
#include "ways.h"

/* In percent of the time: while the others have had less, such runs are compared. */
enum { SHARE_AT_CHANGE = 40, SHARE_NEARBY = 25, SHARE_ELSEWHERE = 5 };
enum { OLDEST_BATCH = 200000, PATIENCE_SECONDS = 5 };
/* The verdict's evidence wants ten trials that ran each changed line. */
enum { TRIALS_OF_A_LINE = 12, SHAPES_OF_A_KIND = 6 };

/* Lesser news stops at a lower count, so a flood of it leaves room for greater. */
static const int REPORTS_IN_TEN_SECONDS[] = {[NEW_SHAPE] = 10, [NEW_LINES] = 20, [NEW_KIND] = 60};

/* A seed has been judged already. */
typedef struct { Span input; Closeness closeness; int is_seed; Outcome outcome; } OwnRun;

static OwnRun own_runs[BATCH_RUNS];
static unsigned own_count, way_reports;
static int is_running, is_lent;
static long batch_began;
static uint64_t compared;
/* What has been reported, also in earlier rounds of this kind; and what this round has met. */
static Tally *reported, met;

static void start_comparing(void) {
    reported = shared_file("LINEHOUND_WAYS", sizeof *reported);
    batch = reported && trace ? batch : NULL;
    is_compared = batch != NULL;
    list_flagged(&flagged);
}

/* AFL++ runs each find a few times, and edits of a small input often come to the same. */
static int is_new_input(Span input) {
    static uint8_t seen[1 << 21];
    unsigned bit = hash_of(input, 0) >> 40, was_seen = seen[bit / 8] & 1 << bit % 8;
    seen[bit / 8] |= 1 << bit % 8;
    return !was_seen;
}

static int is_worth_comparing(Closeness closeness) {
    /* A changed table, or a line that only the other side has, sets no flag here. */
    int is_at_change = closeness.nearest == CHANGED_LINE || !changed_count;
    int share = is_at_change ? SHARE_AT_CHANGE : closeness.nearest ? SHARE_ELSEWHERE : SHARE_NEARBY;
    return waited <= (age() + waited) * share / 100;
}

/* Takes the last run into the batch, if that is worth it. */
static void keep_last_run(int is_find) {
    OwnRun *run = &own_runs[own_count];
    if (!is_running || trace->ending < CRASHED)
        return;
    is_running = 0;
    run->closeness = closeness_of_run();
    if (!(is_find || run->is_seed || is_worth_comparing(run->closeness)) || !is_new_input(run->input))
        return;
    read_outcome(&run->outcome);
    batch->runs[own_count].outcome.ending = NOT_ENDED;
    batch_began = own_count++ ? batch_began : age();
}

/* Says whether it ran a changed line that too few trials have, and if so counts it as one more. */
static int is_evidence(const Outcome *const sides[2]) {
    static unsigned added[2][MAX_CHANGED_LINES];
    unsigned fewest = TRIALS_OF_A_LINE;
    for (int side = 0; side < 2; side++)
        for (size_t i = 0, count = lines_of(sides[side]); i < count; i++) {
            unsigned trials = sides[side]->has_run[i] - 1 + added[side][i];
            fewest = sides[side]->has_run[i] && trials < fewest ? trials : fewest;
        }
    if (fewest == TRIALS_OF_A_LINE || (fewest && !may_sample(FOR_EVIDENCE)))
        return 0;
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < MAX_CHANGED_LINES; i++)
            added[side][i] += sides[side]->has_run[i] > 0;
    return 1;
}

/* An input that both sides turn down says less than one that either accepts. */
static int is_news(const Way *way, int is_accepted, int is_seed) {
    static uint8_t shapes[KINDS_OF_WAY];
    enum news news = news_of(way, reported);
    long allowed = allowed_so_far(REPORTS_IN_TEN_SECONDS[news] / (is_accepted ? 1 : 2));
    if (!is_seed) {
        if (way_reports >= allowed || (news == NEW_SHAPE && shapes[way->kind] >= SHAPES_OF_A_KIND))
            return 0;
        shapes[way->kind] += news == NEW_SHAPE;
    }
    count_way(reported, way);
    return 1;
}

static void compare(const OwnRun *run, const Outcome *other) {
    static Way way;
    const Outcome *sides[] = {&run->outcome, other};
    int is_accepted = run->outcome.ending == SUCCEEDED || other->ending == SUCCEEDED;
    compared++;
    find_way(sides, run->input, &way);
    int tells_news = way.kind && is_news(&way, is_accepted, run->is_seed);
    if (tells_news && !run->is_seed)
        write_file(numbered("LINEHOUND_DIFFERING", way_reports++), run->input);
    else if (!run->is_seed && is_evidence(sides))
        report(run->input);
    if (!way.kind || run->outcome.ending == CRASHED || !(tells_news || news_of(&way, &met) >= NEW_LINES))
        return;
    /* An odd difference often lies a few edits from an intended one. */
    count_way(&met, &way);
    Entry *entry = entry_of(run->input);
    if (!entry)
        store(entry = place_in_pool((Entry){run->input, run->closeness, .changed_at = run->input.size,
                                            .succeeds = run->outcome.ending == SUCCEEDED}));
    entry->differs = 1;
}

static int by_size(const void *one, const void *other) {
    return (int)own_runs[*(const int *)one].input.size - (int)own_runs[*(const int *)other].input.size;
}

/* Of the inputs that part in one way, the smallest is the one to be reported. */
static void compare_batch(void) {
    int order[BATCH_RUNS], count = 0;
    for (int i = 0; i < own_count; i++)
        if (batch->runs[i].outcome.ending >= CRASHED)
            order[count++] = i;
    qsort(order, count, sizeof *order, by_size);
    for (int i = 0; i < count; i++)
        compare(&own_runs[order[i]], &batch->runs[order[i]].outcome);
    own_count = is_lent = 0;
}

/* If the other side is slow or gone, the fuzzer goes on alone until the answer comes. */
static void lend_batch(void) {
    long began = microseconds();
    struct timespec limit = {time(NULL) + PATIENCE_SECONDS};
    batch->count = own_count;
    sem_post(&batch->asked);
    is_lent = sem_timedwait(&batch->answered, &limit) != 0;
    if (!is_lent)
        compare_batch();
    waited += microseconds() - began;
}

/* Called between two runs. */
static void compare_before(Span next, int is_seed) {
    keep_last_run(0);
    int is_due = own_count == BATCH_RUNS || (own_count && age() > batch_began + OLDEST_BATCH);
    /* AFL++ times the runs in which it repeats a find. */
    is_due = is_due && !is_seed && !same(next, own_runs[own_count - 1].input);
    if (is_lent && !sem_trywait(&batch->answered))
        compare_batch();
    else if (!is_lent && is_due && __atomic_load_n(&batch->is_served, __ATOMIC_ACQUIRE))
        lend_batch();
    is_running = !is_lent && own_count < BATCH_RUNS && next.size && next.size <= MAX_COMPARED_INPUT;
    if (!is_running)
        return;
    batch->runs[own_count].size = next.size;
    own_runs[own_count].input = (Span){memcpy(batch->runs[own_count].input, next.at, next.size), next.size};
    own_runs[own_count].is_seed = is_seed;
}
