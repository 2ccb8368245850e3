#include <stddef.h>

/* Decodes a value of a query string into `out`, which has room for `size` bytes.
   Returns its length, or -1 if it is malformed or does not fit. */
int url_decode(const char *text, char *out, size_t size);
