/* Where the project's modules have their functions and variables, as layout.py writes it. */
#pragma once
#include "build_id.h"
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPTIONAL __attribute__((weak, visibility("default")))

enum kind { FUNCTION, COMPARING_FUNCTION, VARIABLES, THREAD_VARIABLES };
typedef struct { unsigned char build_id[20]; uint32_t kind; uint64_t begin, end; } Part;
typedef struct { const Part *begin, *end; } Parts;

static Parts layout;

static void read_layout(void) {
    struct stat status;
    int file = open(getenv("LINEHOUND_LAYOUT"), O_RDONLY);
    const Part *parts = file < 0 || fstat(file, &status)
        ? MAP_FAILED : mmap(0, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (parts != MAP_FAILED)
        layout = (Parts){parts, parts + status.st_size / sizeof *parts};
}

static const Elf64_Ehdr *header_of(const struct dl_phdr_info *module) {
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_LOAD)
            return (const Elf64_Ehdr *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    return NULL;
}

/* None for a library of the system. Those of one module stand together. */
static Parts parts_of(const struct dl_phdr_info *module) {
    const unsigned char *id = build_id(header_of(module));
    Parts parts = {NULL, NULL};
    for (const Part *part = layout.begin; id && part < layout.end; part++)
        if (*(const uint64_t *)part->build_id == *(const uint64_t *)id)
            parts = (Parts){parts.begin ?: part, part + 1};
    return parts;
}
