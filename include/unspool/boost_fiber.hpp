// The registers of a parked Boost.Context fiber. C++17. Signal-safe.
//
//   unspool::Trace<64> trace;
//   trace.CaptureRegisters(unspool::RegistersOf(fiber));
#ifndef UNSPOOL_BOOST_FIBER_HPP_
#define UNSPOOL_BOOST_FIBER_HPP_

#include <unspool/unspool.h>

#include <boost/context/fiber.hpp>
#include <boost/version.hpp>
#include <cstdint>
#include <cstring>

#if defined(BOOST_USE_UCONTEXT)
#error "These fibers are ucontexts: use unspool_capture_context."
#endif

namespace unspool {

// All 0 for a fiber that is running or has ended. It must stay parked while its
// stack is walked.
inline unspool_registers RegistersOf(const boost::context::fiber& fiber) {
  // A fiber is a pointer to what jump_fcontext has pushed: see src/asm in
  // Boost.Context.
  const std::uintptr_t* saved = nullptr;
  static_assert(sizeof fiber == sizeof saved);
  std::memcpy(static_cast<void*>(&saved), static_cast<const void*>(&fiber),
              sizeof saved);
  unspool_registers registers = {};
  if (saved == nullptr) return registers;
#if defined(__x86_64__)
  // The state of the FPU, and from 1.81 the stack protector's guard.
  saved += BOOST_VERSION >= 108100 ? 2 : 1;
#if defined(BOOST_CONTEXT_SHADOW_STACK) && BOOST_CONTEXT_SHADOW_STACK
  ++saved;
#endif
  for (const unsigned number : {12U, 13U, 14U, 15U, 3U}) {
    registers.other[number] = *saved++;
    registers.other_known |= 1U << number;
  }
  registers.fp = *saved++;
  registers.pc = *saved++;
#else
  // d8 to d15.
  saved += 8;
  for (unsigned number = 19; number <= 28; ++number) {
    registers.other[number] = *saved++;
    registers.other_known |= 1U << number;
  }
  // Then fp, lr, pc and padding.
  registers.fp = saved[0];
  registers.pc = saved[2];
  saved += 4;
#endif
  registers.sp = reinterpret_cast<std::uintptr_t>(saved);
  registers.is_return_address = 1;
  return registers;
}

}  // namespace unspool

#endif  // UNSPOOL_BOOST_FIBER_HPP_
