// The layout is that of get_sigframe, in the kernel's arch/x86/kernel/signal.c.
//
//   top
//       floating-point state, at a multiple of 64
//       siginfo
//       ucontext
//   sp  return address
#include "interpose/preload/delivery.h"

namespace unspool::preload {
namespace {

// The state is FXSAVE's 512 bytes, unless the struct _fpx_sw_bytes in their
// last 48 says more.
uint64_t SizeOfFloatingPointState(const ucontext_t& context) {
  constexpr uint64_t kLegacySize = 512;
  const auto& more = *reinterpret_cast<const _fpx_sw_bytes*>(
      reinterpret_cast<const char*>(context.uc_mcontext.fpregs) + kLegacySize -
      48);
  return more.magic1 == FP_XSTATE_MAGIC1 ? more.extended_size : kLegacySize;
}

}  // namespace

bool IsFromKernel(const Delivery& delivery) {
  return reinterpret_cast<uint64_t>(delivery.context) == delivery.sp + 8 &&
         delivery.context->uc_mcontext.fpregs != nullptr;
}

uint64_t InterruptedSp(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RSP];
}

AddressRange PlaceFrame(const Delivery& delivery, uint64_t top) {
  const uint64_t size = SizeOfFloatingPointState(*delivery.context);
  const uint64_t state = AlignDown(top - size, 64);
  const uint64_t below_state =
      reinterpret_cast<uint64_t>(delivery.context->uc_mcontext.fpregs) -
      delivery.sp;
  return {state - below_state, state + size};
}

AddressRange PlaceFrameBelowInterrupted(const Delivery& delivery) {
  constexpr uint64_t kRedZoneSize = 128;
  return PlaceFrame(delivery, InterruptedSp(*delivery.context) - kRedZoneSize);
}

void FixMovedFrame(Delivery& delivery, uint64_t distance) {
  fpregset_t& state = delivery.context->uc_mcontext.fpregs;
  state = reinterpret_cast<fpregset_t>(reinterpret_cast<uint64_t>(state) +
                                       distance);
}

size_t LeastAlternateStackSize() { return 2048; }

}  // namespace unspool::preload
