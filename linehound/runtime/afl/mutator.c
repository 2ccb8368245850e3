/* An AFL++ custom mutator with two jobs.

   It hands the running fuzzer the files 0, 1, 2, ... of $LINEHOUND_INBOX as they appear, since
   AFL++'s own import looks only once a minute.

   With $LINEHOUND_TOKENS, a folder of words, it also edits text by whole tokens. Byte edits
   mostly break a text's syntax, and never make a name long in all the places where it must match. */
#define _GNU_SOURCE
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_BYTES = 1 << 20, MAX_GROWN = 1 << 17, MAX_TOKENS = 1 << 14, MAX_WORDS = 512 };
/* About as many as AFL++'s havoc stage makes of a queue entry. */
enum { EDITS_PER_ENTRY = 384 };

typedef struct { const unsigned char *at; size_t size; } Span;
typedef struct { Span all, tokens[MAX_TOKENS]; int count; } Text;

static unsigned next_file;
static Span words[MAX_WORDS];
static int word_count, edits_tokens;
static Text text, donor;
static unsigned char buffers[2][MAX_BYTES], *out;
static size_t out_size;

static size_t below(size_t limit) { return limit ? random() % limit : 0; }
static int is_word(int c) { return isalnum(c) || c == '_'; }
static const unsigned char *end_of(Span span) { return span.at + span.size; }
static int same(Span a, Span b) { return a.size == b.size && !memcmp(a.at, b.at, a.size); }

static const char *numbered(const char *variable, unsigned number) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%u", getenv(variable), number);
    return path;
}

static ssize_t read_file(const char *path, unsigned char *into, size_t room) {
    int file = open(path, O_RDONLY);
    ssize_t size = file < 0 ? -1 : read(file, into, room);
    close(file);
    return size;
}

static int is_text(const unsigned char *data, size_t size) {
    size_t odd = 0;
    for (size_t i = 0; i < size; i++)
        odd += data[i] < '\t' || (data[i] > '\r' && data[i] < ' ');
    return size && odd * 16 <= size;
}

static void split(Text *into, const unsigned char *data, size_t size) {
    into->all = (Span){data, size};
    into->count = 0;
    for (size_t at = 0, end; at < size && into->count < MAX_TOKENS; at = end) {
        for (end = at + 1; end < size; end++)
            if (!(is_word(data[at]) && is_word(data[end])) && !(isspace(data[at]) && isspace(data[end])))
                break;
        into->tokens[into->count++] = (Span){data + at, end - at};
    }
}

static void put(Span span, size_t times) {
    for (; times && out_size + span.size <= MAX_BYTES; times--, out_size += span.size)
        memcpy(out + out_size, span.at, span.size);
}

static void put_between(const unsigned char *from, const unsigned char *to) {
    put((Span){from, to - from}, 1);
}

static Span any_token(const Text *of) { return of->tokens[below(of->count)]; }

static Span token_where(const Text *of, int (*test)(int)) {
    Span token = any_token(of);
    for (int tries = 0; tries < 32 && !test(token.at[0]); tries++)
        token = any_token(of);
    return token;
}

static int opens(int c) { return c && strchr("([{<\"'", c); }

/* A few tokens, a line, or a bracketed group with or without its brackets. */
static Span any_phrase(const Text *of) {
    const unsigned char *end = end_of(of->all);
    int first = below(of->count), last = first + below(1 + below(8));
    const unsigned char *from = of->tokens[first].at;
    const unsigned char *to = end_of(of->tokens[last < of->count ? last : of->count - 1]);
    if (below(3) == 0) {
        for (; from > of->all.at && from[-1] != '\n'; from--) {}
        for (; to < end && to[-1] != '\n'; to++) {}
    } else if (below(2)) {
        const unsigned char *open = token_where(of, opens).at;
        const char *pair = strchr("()[]{}<>\"\"''", *open);
        int depth = 1;
        for (const unsigned char *at = open + 1; opens(*open) && at < end; at++)
            if (!(depth += *at == pair[1] ? -1 : *at == *open))
                return below(3) || at == open + 1 ? (Span){open, at + 1 - open} : (Span){open + 1, at - open - 1};
    }
    return (Span){from, to - from};
}

/* Buffers have round sizes, or sizes that the code spells out. */
static size_t any_length(void) {
    size_t length = below(2) ? 16u << below(11) : (below(2) ? 10 : 50) * (size_t[]){1, 10, 100, 1000}[below(4)];
    for (int tries = below(2) * 24; tries && word_count; tries--) {
        size_t spelled = atol((const char *)words[below(1 + below(word_count))].at);
        if (spelled >= 16 && spelled <= MAX_GROWN / 2) {
            length = spelled;
            break;
        }
    }
    switch (below(4)) {
    case 0: return length - 2 + below(5);
    case 1: return length - below(length / 2);
    default: return length + below(length / 2);
    }
}

static Span any_word(void) {
    static const char *const numbers[] = {
        "0", "-1", "1", "2", "127", "128", "255", "256", "32768", "65535", "65536", "2147483647",
        "2147483648", "4294967295", "4294967296", "9223372036854775807", "1e308", "0.5", "-0"};
    const char *number = numbers[below(sizeof numbers / sizeof *numbers)];
    switch (below(6)) {
    case 0: return (Span){(const unsigned char *)number, strlen(number)};
    case 1: return token_where(&donor, is_word);
    case 2: return token_where(&text, is_word);
    /* The words of the change come first. */
    default: return word_count ? words[below(1 + below(word_count))] : any_token(&donor);
    }
}

static void replace(Span old, Span new, size_t times) {
    put_between(text.all.at, old.at);
    put(new, times);
    put_between(end_of(old), end_of(text.all));
}

/* Each occurrence of the token becomes `new`, padded to `length` with its own last byte. */
static void replace_everywhere(Span old, Span new, size_t length) {
    for (int i = 0; i < text.count; i++) {
        int matches = same(text.tokens[i], old);
        put(matches ? new : text.tokens[i], 1);
        if (matches && length > new.size && out_size < MAX_GROWN)
            put((Span){end_of(new) - 1, 1}, length - new.size);
    }
    put_between(end_of(text.tokens[text.count - 1]), end_of(text.all));
}

/* As in ((((x)))): what opens a phrase and what closes it are repeated around its middle. */
static void nest(Span phrase) {
    size_t opening = 1 + below(2) * below(phrase.size / 2), closing = opening;
    size_t depth = any_length() % (MAX_GROWN / 2 / opening + 1);
    if (phrase.size < opening + closing)
        closing = 0;
    put_between(text.all.at, phrase.at);
    put((Span){phrase.at, opening}, depth);
    put(phrase, 1);
    put((Span){end_of(phrase) - closing, closing}, depth);
    put_between(end_of(phrase), end_of(text.all));
}

static void edit(void) {
    Span word = token_where(&text, is_word), phrase = any_phrase(&text);
    Span gap = {end_of(any_token(&text)), 0};
    switch (below(16)) {
    case 0: case 1: replace_everywhere(word, word, any_length()); break;
    case 2: replace(phrase, phrase, 1 + any_length() / phrase.size); break;
    case 3: replace(phrase, phrase, 2 + below(3)); break;
    case 4: nest(phrase); break;
    case 5: case 6: replace(word, any_word(), 1); break;
    case 7: replace_everywhere(word, any_word(), 0); break;
    case 8: replace(gap, any_word(), 1); break;
    case 9: case 10: replace(phrase, gap, 0); break;
    case 11: replace(phrase, any_phrase(below(2) ? &donor : &text), 1); break;
    case 12: replace((Span){end_of(phrase), 0}, any_phrase(below(2) ? &donor : &text), 1); break;
    case 13: replace(gap, (Span){word.at, 1}, any_length()); break;
    case 14: replace(any_token(&text), any_token(&donor), 1); break;
    default: put_between(text.all.at, gap.at);
    }
}

void *afl_custom_init(void *afl, unsigned seed) {
    static unsigned char stored[MAX_WORDS][129];
    edits_tokens = getenv("LINEHOUND_TOKENS") != NULL;
    for (ssize_t size; edits_tokens && word_count < MAX_WORDS; word_count++) {
        if ((size = read_file(numbered("LINEHOUND_TOKENS", word_count), stored[word_count], 128)) <= 0)
            break;
        words[word_count] = (Span){stored[word_count], size};
    }
    srandom(seed);
    return &next_file;
}

void afl_custom_deinit(void *state) {}

unsigned afl_custom_fuzz_count(void *state, const unsigned char *entry, size_t size) {
    unsigned waiting = 0;
    while (!access(numbered("LINEHOUND_INBOX", next_file + waiting), R_OK))
        waiting++;
    return waiting + (edits_tokens && is_text(entry, size) ? EDITS_PER_ENTRY : 0);
}

size_t afl_custom_fuzz(void *state, unsigned char *entry, size_t size, unsigned char **result,
                       unsigned char *other, size_t other_size, size_t max_size) {
    size_t room = max_size < MAX_BYTES ? max_size : MAX_BYTES;
    *result = buffers[0];
    ssize_t handed = read_file(numbered("LINEHOUND_INBOX", next_file), buffers[0], room);
    if (handed >= 0) {
        next_file++;
        return handed;
    }
    if (!edits_tokens || !size)
        return 0;
    int has_donor = other && is_text(other, other_size);
    split(&donor, has_donor ? other : entry, has_donor ? other_size : size);
    for (int turn = 0, turns = 1 + below(2) * below(4); turn < turns && size; turn++) {
        split(&text, entry, size);
        out = buffers[turn % 2];
        out_size = 0;
        edit();
        entry = out;
        size = out_size;
    }
    *result = out;
    return size < room ? size : room;
}

const char *afl_custom_describe(void *state, size_t max_length) { return "linehound"; }
