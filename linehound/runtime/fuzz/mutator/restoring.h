/* Before each execution, puts back the files of a test that AFL++ does not mutate, and removes
   those that the program wrote beside them. It runs in the program's folder. */
#pragma once
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

static DIR *restored_folder(void) { return getenv("LINEHOUND_KEPT") ? opendir(".") : NULL; }

/* $LINEHOUND_KEPT holds each file's content as N, and its path as the target of the link N.path. */
static void restore_files(void) {
    const char *kept = getenv("LINEHOUND_KEPT");
    DIR *folder = restored_folder();
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_REG)
            unlink(entry->d_name);
    closedir(folder);
    for (unsigned number = 0;; number++) {
        char name[4096], path[4096] = {0};
        snprintf(name, sizeof name, "%s/%u.path", kept, number);
        if (readlink(name, path, sizeof path - 1) < 0)
            return;
        snprintf(name, sizeof name, "%s/%u", kept, number);
        unlink(path);
        int from = open(name, O_RDONLY), to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
        while (sendfile(to, from, NULL, 1 << 24) > 0) {}
        close(from);
        close(to);
    }
}
