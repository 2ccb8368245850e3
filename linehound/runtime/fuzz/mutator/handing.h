/* Numbered files in folders that variables name, by which linehound and the mutator talk. */
#pragma once
#include "editing.h"
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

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

/* The file appears whole. */
static void write_file(const char *path, Span content) {
    char draft[4100];
    snprintf(draft, sizeof draft, "%s~", path);
    int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, 0644);
    write(file, content.at, content.size);
    close(file);
    rename(draft, path);
}
