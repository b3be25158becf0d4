// What the preloaded library needs of stack IDs. Signal-safe.
#ifndef UNSPOOL_UNWIND_API_STACK_ID_H_
#define UNSPOOL_UNWIND_API_STACK_ID_H_

namespace unspool {

// If set, the work on a stack that has not been seen is given to this, to be
// done on another stack. What is left needs less room than a throw. Set it
// before any thread starts.
using StackSwitcher = void (*)(void (*function)(void*), void* argument);
inline constinit StackSwitcher interning_stack_switcher = nullptr;

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_API_STACK_ID_H_
