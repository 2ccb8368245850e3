#include "url.h"

static int digit(char c) {
    return c <= '9' ? c - '0' : (c | 32) - 'a' + 10;
}

int url_decode(const char *text, char *out, size_t size) {
    size_t length = 0;
    for (; *text; text++) {
        char byte = *text == '+' ? ' ' : *text;
        if (byte == '%') {
            byte = (char)(16 * digit(text[1]) + digit(text[2]));
            text += 2;
        }
        if (length == size)
            return -1;
        out[length++] = byte;
    }
    return (int)length;
}
