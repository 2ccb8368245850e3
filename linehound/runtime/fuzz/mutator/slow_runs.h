/* Keeps slow runs, as of an endless loop or a huge picture, to a share of the time.

   While they have more, the program ends any run that takes far longer than is usual. */

/* Microseconds, and percent. */
enum { SHORTEST_LIMIT = 20000, TIMES_THE_USUAL = 12, FREE_SLOW_TIME = 600000, SLOW_SHARE = 20 };

/* Returns the limit for the next run, or 0. */
static long limit_after(long taken) {
    static long usual, slow, all;
    long limit = TIMES_THE_USUAL * usual > SHORTEST_LIMIT ? TIMES_THE_USUAL * usual : SHORTEST_LIMIT;
    all += taken;
    slow += taken > limit ? taken - limit : 0;
    usual += ((taken < limit ? taken : limit) - usual) / 64;
    return slow > FREE_SLOW_TIME + all * SLOW_SHARE / 100 ? limit : 0;
}
