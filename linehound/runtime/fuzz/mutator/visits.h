/* A visit to an entry of the pool: it is traced, and then edited. */
#pragma once
#include "arguments.h"
#include "clock.h"
#include "comparisons.h"
#include "fields.h"
#include "handing.h"
#include "pool.h"
#include "tokens.h"

enum { EDITS_PER_VISIT = 96, FRUITLESS_TRACES = 12 };
/* Samples in ten seconds, out of one count. Judging an input costs as much as fifty runs. */
enum { OF_ANY_FINDS = 5, OF_NEW_LINES = 10, FOR_EVIDENCE = 20, WITH_NO_OTHER_SIDE = 60 };
enum { MAX_TRACED_BYTES = 8 << 10, HUGE_BYTES = 24 << 10 };
/* In microseconds. A slow input gets no more time than a quick one. */
enum { TIME_PER_VISIT = 60000, TIME_PER_TURN = 500000, FREE_TIME = 200000 };
enum { TIME_FOR_KEYWORDS = 150000 };

/* A trace, or an input that has grown much, can cost as much as fifty other runs. So each has a
   share of the time, in percent. Traces get less while they teach nothing. */
enum purpose { OF_AFL, HANDED, EDITED, TRACED, GROWN, PURPOSES };
enum { TRACED_SHARE = 20, FRUITLESS_SHARE = 3, GROWN_SHARE = 5, GROWN_SHARE_AT_TARGET = 30 };

static int traces;
static unsigned char buffers[2][MAX_BYTES], visited[MAX_POOLED_BYTES];
static unsigned fruitless_traces;
static long now, turn_ends, spent[PURPOSES], spent_in_all;
static enum purpose running;
static struct { Entry *entry; Span input; Lesson *lesson; int edits; long ends; } visit;

/* What has passed since the last call is charged to the run that was handed out then. */
static void read_clock(void) {
    long before = now;
    now = microseconds();
    long passed = before ? now - before : 0;
    spent[running] += passed;
    spent_in_all += passed;
    if (running > HANDED)
        visit.entry->spent += passed;
    running = OF_AFL;
}

static int can_afford(enum purpose purpose, int share) {
    return spent[purpose] < FREE_TIME + spent_in_all * share / 100;
}

/* For the next round, which starts a new fuzzer. */
static void store(const Entry *entry) { write_file(numbered("LINEHOUND_POOL", entry - pool), entry->input); }

static unsigned reports, samples;
static int is_compared;

static long allowed_so_far(int in_ten_seconds) { return (age() + 3 * SECOND) * in_ten_seconds / (10 * SECOND); }

/* Says whether one more run at the change may be judged, and if so counts it. */
static int may_sample(int in_ten_seconds) {
    return !edits_arguments && samples < allowed_so_far(in_ten_seconds) && ++samples;
}

static void report(Span find) { write_file(numbered("LINEHOUND_REPORTED", reports++), find); }

/* Hands over what must be judged: the first run of a line on the way, and some of the runs that
   do something new in a changed function, since only a trial looks for leaks and compares values. */
static void note_find(Span find) {
    Entry *entry = running == TRACED || running == HANDED ? NULL : add_to_pool(find, 0);
    if (entry) {
        size_t same = 0;
        for (; same < find.size && same < visit.input.size && find.at[same] == visit.input.at[same]; same++) {}
        entry->changed_at = same;
        store(entry);
    }
    enum novelty novelty = entry ? entry->novelty : NO_NEW_LINE;
    int rate = !is_compared ? WITH_NO_OTHER_SIDE : novelty ? OF_NEW_LINES : OF_ANY_FINDS;
    if (novelty == NEW_TO_THE_SEARCH || (closeness_of_run().nearest <= 0 && may_sample(rate)))
        report(find);
}

static void begin_visit(Entry *entry) {
    entry->spent++;
    visit.entry = entry;
    visit.input = (Span){memcpy(visited, entry->input.at, entry->input.size), entry->input.size};
    visit.lesson = lesson_of(visit.input);
    hot_input = NULL;
    visit.edits = EDITS_PER_VISIT;
    visit.ends = now + TIME_PER_VISIT;
}

/* Says whether the input is to run once as it is, for its trace. */
static int asks_for_trace(void) {
    int share = fruitless_traces < FRUITLESS_TRACES ? TRACED_SHARE : FRUITLESS_SHARE;
    if (visit.lesson || !traces || visit.input.size > MAX_TRACED_BYTES || !can_afford(TRACED, share))
        return 0;
    trace->count = 0;
    trace->is_wanted = 1;
    return 1;
}

static void read_trace(void) {
    trace->is_wanted = 0;
    visit.lesson = learn(visit.input, trace);
    visit.ends = now + TIME_PER_VISIT;
    fruitless_traces = untried_keyword(visit.lesson) ? 0 : fruitless_traces + 1;
}

static void edit_once(Span input, Span lender, int is_binary) {
    const Lesson *lesson = visit.lesson;
    used_word = lesson && lesson->word_count ? spelled(seldom_seen(lesson->words, lesson->word_count)->new) : NONE;
    if (lesson && lesson->swap_count && !below(is_binary ? 16 : 4)
        && apply_swap(input, seldom_seen(lesson->swaps, lesson->swap_count)))
        return;
    if (edits_arguments && below(3))
        edit_arguments(input, lender);
    else if (is_binary || !below(5))
        edit_fields(input, lender, is_binary);
    else if (below(2) || !edit_units(input, lender))
        edit_tokens(input, lender);
}

static Span edited(Span input) {
    int is_binary = !is_text(input.at, input.size);
    Span other = any_lender(), lender = is_binary != is_text(other.at, other.size) ? other : input;
    for (int turn = 0, turns = 1 + below(2) * below(3); turn < turns && input.size; turn++) {
        out = buffers[turn % 2], out_size = 0;
        edit_once(input, lender, is_binary);
        input = (Span){out, out_size};
    }
    return input;
}

static Span to_run(Span input, enum purpose purpose) {
    running = input.size ? purpose : OF_AFL;
    return input;
}

/* Takes in what the last run showed. */
static void after_run(Span input) {
    enum purpose ran = running;
    read_clock();
    if (ran == TRACED)
        read_trace();
    else if (ran == HANDED)
        add_to_pool(input, 1);
}

static void begin_turn(void) {
    /* The last run of a turn is forgotten, since AFL++ has made others since. */
    running = OF_AFL;
    if (trace)
        trace->is_wanted = 0;
    read_clock();
    turn_ends = now + TIME_PER_TURN;
}

/* Nothing, once the turn is over and AFL++'s own stages come next. */
static Span next_edit(void) {
    if (now > turn_ends || !pool_count)
        return NONE;
    out = buffers[0], out_size = 0;
    Swap *keyword = visit.lesson && now < visit.ends + TIME_FOR_KEYWORDS ? untried_keyword(visit.lesson) : NULL;
    if (keyword && apply_swap(visit.input, keyword))
        return to_run((Span){out, out_size}, EDITED);
    if (!visit.edits || now > visit.ends)
        begin_visit(next_entry(TIME_PER_VISIT));
    if (asks_for_trace())
        return to_run(visit.input, TRACED);
    visit.edits--;
    hot_input = visited, hot_offset = visit.entry->changed_at;
    Span input = edited(visit.input);
    if (input.size <= 2 * visit.input.size + 256)
        return to_run(input, EDITED);
    int share = visit.entry->closeness.nearest <= 0 ? GROWN_SHARE_AT_TARGET : GROWN_SHARE;
    share /= input.size > HUGE_BYTES ? 2 : 1;
    return can_afford(GROWN, share) ? to_run(input, GROWN) : NONE;
}
