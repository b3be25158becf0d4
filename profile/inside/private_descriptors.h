// Lets the sampler open descriptors outside the program's descriptor table.
// Signal-safe.
//
// One that is open for a microsecond in the program's table is enough to do
// harm: another thread may dup2 onto its number, and we then close that file.
// Or its open does not get the lowest number, which it relies on.
#ifndef UNSPOOL_PROFILE_INSIDE_PRIVATE_DESCRIPTORS_H_
#define UNSPOOL_PROFILE_INSIDE_PRIVATE_DESCRIPTORS_H_

namespace unspool::profile {

// Gives the calling thread a table of its own for good. Returns false if the
// kernel refuses.
bool UnshareDescriptors();

// Calls function(argument) on a short-lived thread that has its own table, and
// borrows the caller's stack and thread-local variables. The caller waits, and
// must have blocked the program's signals. Returns false if there is no such
// thread to be had, and then calls nothing.
bool RunOnPrivateThread(void (*function)(void*), void* argument);

template <typename Body>
bool RunOnPrivateThread(Body body) {
  return RunOnPrivateThread([](void* self) { (*static_cast<Body*>(self))(); },
                            &body);
}

// Such a thread can share the table, as long as it opens no file of the
// program's. To close one would release the program's locks on it.
bool IsOnlyThread();

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_PRIVATE_DESCRIPTORS_H_
