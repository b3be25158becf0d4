// Remembers where exceptions are thrown, as libunspool_exceptions does.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_EXCEPTIONS_H_
#define UNSPOOL_INTERPOSE_PRELOAD_EXCEPTIONS_H_

namespace unspool::preload {

// Call it before the program runs.
void PrepareForThrows();

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_EXCEPTIONS_H_
