/* What the core is linked against before libc, and never run with. It then asks
 * for these with no version, and so loads on a glibc that has them in
 * libpthread, as before 2.34, or lacks the last, as before 2.35. */
/* NOLINTBEGIN(readability-identifier-naming) */
void pthread_getspecific(void) {}
void pthread_key_create(void) {}
void pthread_key_delete(void) {}
void pthread_setspecific(void) {}
void _dl_find_object(void) {}
/* NOLINTEND(readability-identifier-naming) */
