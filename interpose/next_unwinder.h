// Where the __register_frame hooks pass their calls on to. The preloaded
// library has a definition of its own.
#ifndef UNSPOOL_INTERPOSE_NEXT_UNWINDER_H_
#define UNSPOOL_INTERPOSE_NEXT_UNWINDER_H_

namespace unspool::interpose {

// The definition of __register_frame or of a relative that the hook hides, or
// null. It does not take the loader's lock, which a plugin's constructor may
// hold while it waits for a thread that registers frames.
void* NextUnwinderFunction(const char* name);

}  // namespace unspool::interpose

#endif  // UNSPOOL_INTERPOSE_NEXT_UNWINDER_H_
