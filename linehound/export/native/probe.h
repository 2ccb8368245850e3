/* Notes the values that a draft of a case looks at, a line for each. It includes nothing, since it
   stands above the macros by which a source chooses what the system's headers declare. */

/* A large source of tests compiles several times faster so. */
#pragma clang optimize off

#ifdef __cplusplus
#define LINEHOUND_SHOW static void linehound_show
#else
#define LINEHOUND_SHOW __attribute__((overloadable)) static void linehound_show
#endif

extern int linehound_open(const char *, int, ...) __asm__("open");
extern int linehound_print(int, const char *, ...) __asm__("dprintf");
extern int linehound_close(int) __asm__("close");
extern int linehound_fork(void) __asm__("fork");
extern int linehound_wait(int, int *, int) __asm__("waitpid");
extern unsigned linehound_alarm(unsigned, unsigned) __asm__("ualarm");
extern void linehound_exit(int) __asm__("_exit");
extern int linehound_duplicate(int, int) __asm__("dup2");
extern int linehound_flush(void *) __asm__("fflush");
extern char *linehound_getenv(const char *) __asm__("getenv");

/* O_WRONLY, O_CREAT and O_APPEND. */
#define LINEHOUND_APPENDING 02101

/* Whether this is a new process for that draft. One that has jumped out of its own ends here.
   Some runners repeat each case many times, and a draft has only the first turn. */
static int linehound_is_for(int draft) {
    static int is_child;
    static char has_run[LINEHOUND_DRAFT_COUNT];
    const char *chosen = linehound_getenv("LINEHOUND_DRAFTS");
    int child;
    if (is_child) linehound_exit(0);
    if (has_run[draft] || (chosen && chosen[draft] != '1')) return 0;
    has_run[draft] = 1;
    linehound_flush(0);
    if ((child = linehound_fork())) {
        if (child > 0) linehound_wait(child, 0, 0);
        return 0;
    }
    linehound_duplicate(linehound_open(LINEHOUND_NOTES "-said", LINEHOUND_APPENDING, 0644), 1);
    linehound_duplicate(1, 2);
    linehound_print(1, "\nlinehound-draft %d\n", draft);
    linehound_alarm(300000, 0);
    return is_child = 1;
}

static void linehound_leave(int *status) {
    linehound_flush(0);
    linehound_exit(*status);
}

/* Opens a block, at whose end the process ends. */
#define LINEHOUND_APART(draft) \
    if (linehound_is_for(draft)) { int linehound_status __attribute__((cleanup(linehound_leave))) = 0;

#define LINEHOUND_NOTE(...) { \
    int file = linehound_open(LINEHOUND_NOTES, LINEHOUND_APPENDING, 0644); \
    linehound_print(file, __VA_ARGS__); \
    linehound_close(file); \
}

static void linehound_bytes(int id, const char *kind, const char *bytes, unsigned long size) {
    unsigned long at;
    LINEHOUND_NOTE("\n%d %s ", id, kind)
    for (at = 0; at < size && at < 1000; at++) LINEHOUND_NOTE("%02x", (unsigned char)bytes[at])
}

LINEHOUND_SHOW(int id, int value) LINEHOUND_NOTE("\n%d signed %d", id, value)
LINEHOUND_SHOW(int id, long value) LINEHOUND_NOTE("\n%d signed %ld", id, value)
LINEHOUND_SHOW(int id, long long value) LINEHOUND_NOTE("\n%d signed %lld", id, value)
LINEHOUND_SHOW(int id, unsigned value) LINEHOUND_NOTE("\n%d unsigned %u", id, value)
LINEHOUND_SHOW(int id, unsigned long value) LINEHOUND_NOTE("\n%d unsigned %lu", id, value)
LINEHOUND_SHOW(int id, unsigned long long value) LINEHOUND_NOTE("\n%d unsigned %llu", id, value)
LINEHOUND_SHOW(int id, double value) LINEHOUND_NOTE("\n%d real %.17g", id, value)
LINEHOUND_SHOW(int id, const void *value) LINEHOUND_NOTE("\n%d truth %d", id, !!value)
LINEHOUND_SHOW(int id, const char *value) {
    if (value) linehound_bytes(id, "text", value, __builtin_strlen(value));
    else LINEHOUND_NOTE("\n%d truth 0", id)
}

static void linehound_truth(int id, int value) LINEHOUND_NOTE("\n%d truth %d", id, value)

#ifdef __cplusplus
struct linehound_other { template <class T> linehound_other(const T &) {} };
LINEHOUND_SHOW(int id, linehound_other) LINEHOUND_NOTE("\n%d other 0", id)
LINEHOUND_SHOW(int id, bool value) { linehound_truth(id, value); }
template <class T> LINEHOUND_SHOW(int id, const T &value, char (*)[sizeof(((T *)0)->c_str())] = 0) {
    linehound_bytes(id, "string", value.c_str(), value.size());
}
#endif
