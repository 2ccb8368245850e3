/* Puts a failed assertion's text into the sanitizer's log, where failures.py reads it. The stack
   would not tell it from abort() where libc has no symbols, and stderr may hold anything. */
#include "interpose.h"
#include <stdio.h>

OPTIONAL void __sanitizer_report_error_summary(const char *text);

static void note(const char *condition) {
    char text[300];
    snprintf(text, sizeof text, "Failed assertion: %s", condition ? condition : "");
    if (__sanitizer_report_error_summary)
        __sanitizer_report_error_summary(text);
}

EXPORTED void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
    note(condition);
    REAL(__assert_fail)(condition, file, line, function);
}

/* std::__glibcxx_assert_fail */
EXPORTED void _ZSt21__glibcxx_assert_failPKciS0_S0_(const char *file, int line, const char *function,
                                                    const char *condition) {
    note(condition);
    REAL(_ZSt21__glibcxx_assert_failPKciS0_S0_)(file, line, function, condition);
}
