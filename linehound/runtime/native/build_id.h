/* The 20 bytes by which a loaded program or library is known. */
#include <elf.h>

static const unsigned char *build_id(const Elf64_Ehdr *header) {
    const char *base = (const char *)header;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(base + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type != PT_NOTE)
            continue;
        const char *at = base + segments[i].p_offset, *end = at + segments[i].p_filesz;
        while (at < end) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
            at += sizeof *note + ((note->n_namesz + 3) & ~3u);
            if (note->n_type == NT_GNU_BUILD_ID)
                return (const unsigned char *)at;
            at += (note->n_descsz + 3) & ~3u;
        }
    }
    return 0;
}
