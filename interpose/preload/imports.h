// Binds the library's own calls of libc and of Zydis.
//
// The loader must not do it. It would end a program whose libc is musl or an
// older glibc, and it would choose the program's libraries for it. And it would
// bind us to a sanitizer's or the program's own functions, which we call before
// they are set up and from signal handlers.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_IMPORTS_H_
#define UNSPOOL_INTERPOSE_PRELOAD_IMPORTS_H_

namespace unspool::preload {

// Returns false unless the process has glibc 2.35 or later. Until it has
// returned true, nothing may call libc but for dlsym and errno.
bool BindLibc();

// It calls dlopen, so libc must be initialised. Until then, or if Zydis is
// missing, no instruction can be decoded.
void BindZydis();

// libc does not know the environment before its own initialisation.
void SetInitialEnvironment(char** environment);

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_IMPORTS_H_
