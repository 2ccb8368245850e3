#include "url.h"

int url_decode(const char *text, char *out, size_t size) {
    size_t length = 0;
    for (; *text; text++) {
        char byte = *text == '+' ? ' ' : *text;
        if (length == size)
            return -1;
        out[length++] = byte;
    }
    return (int)length;
}
