/* Prints the settings of a file of `key = value` lines and [sections]. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_spaces(const char *at) {
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

/* A quoted value ends at its closing quote, any other at a comment. */
static char *read_value(const char *at) {
    char *value = malloc(strlen(at) + 1);
    char *out = value;
    if (*at == '"') {
        for (at++; *at && *at != '"'; at++) {
            if (*at == '\\') {
                at++;
                *out++ = *at == 'n' ? '\n' : *at;
                continue;
            }
            *out++ = *at;
        }
    } else {
        while (*at && *at != '#')
            *out++ = *at++;
    }
    *out = '\0';
    return value;
}

static int read_line(const char *line, char *section, size_t room) {
    const char *at = skip_spaces(line);
    if (!*at || *at == '#')
        return 1;
    if (*at == '[') {
        snprintf(section, room, "%.*s.", (int)strcspn(at + 1, "]"), at + 1);
        return 1;
    }
    const char *key = at;
    while (isalnum((unsigned char)*at) || *at == '_')
        at++;
    int length = at - key;
    at = skip_spaces(at);
    if (!length || *at != '=')
        return 0;
    char *value = read_value(skip_spaces(at + 1));
    printf("%s%.*s: %s\n", section, length, key, value);
    free(value);
    return 1;
}

int main(int argc, char **argv) {
    char buffer[256], section[64] = "";
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file) {
        fputs("usage: conf FILE\n", stderr);
        return 2;
    }
    for (int number = 1; fgets(buffer, sizeof buffer, file); number++) {
        char *line = strndup(buffer, strcspn(buffer, "\r\n"));
        int is_valid = read_line(line, section, sizeof section);
        free(line);
        if (!is_valid) {
            fprintf(stderr, "line %d: expected key = value\n", number);
            return 1;
        }
    }
    return 0;
}
