/* The way in which two runs of an input part, told so that an intended change has only a few.

   A way has a kind, which says how each side ends and how each output differs. Within its kind it
   has marks: for each changed line whether it ran, and the shape of each line that differs. As
   with coverage, a way is new if any one of those is.

   A harness may print nothing. So where the outputs are alike, the marks are the unchanged lines
   that only one side has run, and a trial then looks at the values of the changed functions. */
#pragma once
#include "batch.h"

enum contrast { ALIKE, IN_NUMBERS, FEWER_LINES, MORE_LINES, SHORTER, LONGER, OF_ONE_SIZE, CONTRASTS };
enum { KINDS_OF_WAY = 1 + 18 * CONTRASTS * CONTRASTS * CONTRASTS, MARKS = 1 << 18 };
enum { MAX_SHAPES = 32, MAX_SHAPED_BYTES = 240, EXAMPLES_OF_A_KIND = 3 };
enum news { NO_NEWS, NEW_SHAPE, NEW_LINES, NEW_KIND };

/* The kind is 0 if the runs do not part. The marks of changed lines come first. */
typedef struct {
    uint32_t kind, line_marks, count, marks[2 * MAX_CHANGED_LINES + MAX_SHAPES];
} Way;

/* The unchanged lines for which this side has a flag. */
static Places flagged;

/* How often each kind and each mark has been counted. */
typedef struct { uint8_t of[MARKS]; } Tally;

static uint64_t mixed(uint64_t hash, uint64_t more) { return hash_of((Span){(void *)&more, sizeof more}, hash); }

static uint32_t mark_of(uint64_t hash) { return KINDS_OF_WAY + (hash >> 24) % (MARKS - KINDS_OF_WAY); }

static void count_mark(Tally *tally, uint32_t mark) { tally->of[mark] += tally->of[mark] < UINT8_MAX; }

static void count_way(Tally *tally, const Way *way) {
    count_mark(tally, way->kind);
    for (size_t i = 0; i < way->count; i++)
        count_mark(tally, way->marks[i]);
}

static enum news news_of(const Way *way, const Tally *tally) {
    if (!tally->of[way->kind])
        return NEW_KIND;
    for (size_t i = 0; i < way->count; i++)
        if (!tally->of[way->marks[i]])
            return i < way->line_marks ? NEW_LINES : NEW_SHAPE;
    return tally->of[way->kind] < EXAMPLES_OF_A_KIND ? NEW_SHAPE : NO_NEWS;
}

static Span take(Span *from, size_t size) {
    Span taken = {from->at, size};
    *from = between(end_of(taken), end_of(*from));
    return taken;
}

static Span take_line(Span *from) {
    const unsigned char *end = memchr(from->at, '\n', from->size);
    return take(from, end ? end + 1 - from->at : from->size);
}

/* A word, or one other byte. */
static Span take_token(Span *from) {
    size_t size = 1;
    for (; is_word(*from->at) && size < from->size && is_word(from->at[size]); size++) {}
    return take(from, size);
}

static long lines_in(Span text) {
    long count = 0;
    for (; text.size; count++)
        take_line(&text);
    return count;
}

static int has_digit(Span word) {
    for (; word.size && !isdigit(*word.at); take(&word, 1)) {}
    return word.size > 0;
}

/* The heap, the stack and loaded code lie where twelve hexadecimal digits begin with 5, 6 or 7. */
static int is_address(Span word) {
    for (; word.size > 12 && (*word.at == '0' || *word.at == 'x'); take(&word, 1)) {}
    int is_in_range = word.size == 12 && *word.at >= '5' && *word.at <= '7';
    for (; is_in_range && word.size && isxdigit(*word.at); take(&word, 1)) {}
    return is_in_range && !word.size;
}

static int differ_only_in(int (*test)(Span), Span one, Span other) {
    while (one.size && other.size) {
        Span first = take_token(&one), second = take_token(&other);
        if (!same(first, second) && !(test(first) && test(second)))
            return 0;
    }
    return one.size == other.size;
}

/* The words that are the program's own: no numbers, and nothing that it copies from the input. */
static uint64_t own_words(Span line, Span input, uint64_t hash) {
    line.size = line.size < MAX_SHAPED_BYTES ? line.size : MAX_SHAPED_BYTES;
    while (line.size) {
        Span word = take_token(&line);
        if (word.size > 2 && !has_digit(word) && !memmem(input.at, input.size, word.at, word.size))
            hash = hash_of(word, hash);
    }
    return hash;
}

static int class_at(Span line, size_t at) {
    int c = at < line.size ? line.at[at] : '\n';
    return c == '\n' ? 0 : isdigit(c) ? 1 : is_word(c) ? 2 : isspace(c) ? 3 : ispunct(c) ? 4 : 5;
}

static uint64_t shape_of(Span one, Span other, Span input) {
    size_t at = 0;
    for (; at < one.size && at < other.size && one.at[at] == other.at[at]; at++) {}
    uint64_t classes = mixed(mixed(0, class_at(one, at)), class_at(other, at));
    return own_words(other, input, mixed(own_words(one, input, classes), 0));
}

static Span kept_of(const Output *output) {
    return (Span){output->bytes, output->kept < MAX_KEPT_OUTPUT ? output->kept : MAX_KEPT_OUTPUT};
}

/* Adds to `shapes` more than the first line's, so that a time or a version hides nothing. */
static enum contrast contrast_of(const Output *own, const Output *other, Span input,
                                 uint64_t *shapes, size_t *shape_count) {
    Span ours = kept_of(own), theirs = kept_of(other);
    enum contrast in_size = own->size < other->size ? SHORTER : own->size > other->size ? LONGER : OF_ONE_SIZE;
    if (same(ours, theirs))
        return own->rest == other->rest ? ALIKE : in_size;
    if (memchr(ours.at, 0, ours.size))
        return in_size;
    long more = lines_in(ours) - lines_in(theirs);
    enum contrast found = ALIKE, in_words = more < 0 ? FEWER_LINES : more ? MORE_LINES : in_size;
    /* Once a line has come or gone, those that follow are no pairs. */
    while ((ours.size || theirs.size) && !(more && found == in_words)) {
        Span one = take_line(&ours), another = take_line(&theirs);
        if (same(one, another) || differ_only_in(is_address, one, another))
            continue;
        found = found != in_words && differ_only_in(has_digit, one, another) ? IN_NUMBERS : in_words;
        if (*shape_count < MAX_SHAPES)
            shapes[(*shape_count)++] = shape_of(one, another, input);
    }
    return found;
}

static size_t lines_of(const Outcome *side) {
    return side->line_count < MAX_CHANGED_LINES ? side->line_count : MAX_CHANGED_LINES;
}

static int class_of(uint32_t ending) { return ending == SUCCEEDED ? 0 : ending == CRASHED ? 1 : 2; }

static void mark_parting_places(const Outcome *const sides[2], Way *way) {
    for (size_t word = 0; word < PLACE_WORDS; word++) {
        uint64_t own = sides[0]->places.words[word], other = sides[1]->places.words[word];
        uint64_t apart = (own ^ other) & flagged.words[word] & batch->flagged.words[word];
        for (; apart && way->count < MAX_SHAPES; apart &= apart - 1)
            way->marks[way->count++] = mark_of(mixed(mixed(word, apart & -apart), own & apart & -apart));
    }
}

static void find_way(const Outcome *const sides[2], Span input, Way *way) {
    uint32_t own = sides[0]->ending, other = sides[1]->ending, kind = own != other;
    uint64_t shapes[MAX_SHAPES];
    size_t shape_count = 0;
    /* What a run has printed before it crashes is not flushed. */
    int both_exit = own != CRASHED && other != CRASHED;
    for (int i = 0; i < OUTPUTS; i++)
        kind = kind * CONTRASTS + (both_exit ? contrast_of(&sides[0]->outputs[i], &sides[1]->outputs[i],
                                                           input, shapes, &shape_count) : ALIKE);
    way->kind = 1 + kind * 9 + class_of(own) * 3 + class_of(other);
    way->count = way->line_marks = 0;
    if (!kind) {
        if (both_exit)
            mark_parting_places(sides, way);
        way->kind *= way->count > 0;
        return;
    }
    for (int side = 0; side < 2; side++)
        for (size_t i = 0, count = lines_of(sides[side]); i < count; i++)
            way->marks[way->count++] = mark_of(mixed(mixed(0, way->kind), 4 * i + 2 * side + !sides[side]->has_run[i]));
    way->line_marks = way->count;
    for (size_t i = 0; i < shape_count; i++)
        way->marks[way->count++] = mark_of(mixed(shapes[i], way->kind));
}
