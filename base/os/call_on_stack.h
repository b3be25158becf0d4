// Signal-safe.
#ifndef UNSPOOL_BASE_OS_CALL_ON_STACK_H_
#define UNSPOOL_BASE_OS_CALL_ON_STACK_H_

namespace unspool::cpu {

// Calls function(argument) with the stack pointer at `top`. No exception gets
// through it: one that is not caught inside calls std::terminate.
extern "C" void UnspoolCallOnStack(void (*function)(void*), void* argument,
                                   void* top);

}  // namespace unspool::cpu

#endif  // UNSPOOL_BASE_OS_CALL_ON_STACK_H_
