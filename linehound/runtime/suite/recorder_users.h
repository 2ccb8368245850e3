/* The sandbox maps one user, so the kernel calls any other id invalid. On a CI runner a test that
   tries to become root, or to give a file away, is told that it is not permitted. */
static int not_permitted(int result) {
    if (result && errno == EINVAL)
        errno = EPERM;
    return result;
}

int setuid(uid_t user) { return not_permitted(REAL(setuid)(user)); }
int setgid(gid_t group) { return not_permitted(REAL(setgid)(group)); }
int seteuid(uid_t user) { return not_permitted(REAL(seteuid)(user)); }
int setegid(gid_t group) { return not_permitted(REAL(setegid)(group)); }
int fchown(int fd, uid_t user, gid_t group) { return not_permitted(REAL(fchown)(fd, user, group)); }

int chown(const char *path, uid_t user, gid_t group) {
    return not_permitted(REAL(chown)(path, user, group));
}

int lchown(const char *path, uid_t user, gid_t group) {
    return not_permitted(REAL(lchown)(path, user, group));
}
