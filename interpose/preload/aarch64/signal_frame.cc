// The layout is that of get_sigframe, in the kernel's
// arch/arm64/kernel/signal.c.
//
//   top
//   x29  frame record
//        extra records, as for large SVE registers
//        ucontext
//   sp   siginfo
#include "interpose/preload/delivery.h"

namespace unspool::preload {

bool IsFromKernel(const Delivery& delivery) {
  return reinterpret_cast<uint64_t>(delivery.info) == delivery.sp &&
         reinterpret_cast<uint64_t>(delivery.context) ==
             delivery.sp + sizeof(siginfo_t);
}

uint64_t InterruptedSp(const ucontext_t& context) {
  return context.uc_mcontext.sp;
}

AddressRange PlaceFrame(const Delivery& delivery, uint64_t top) {
  constexpr uint64_t kRecordSize = 16;
  const uint64_t record = AlignDown(top - kRecordSize, 16);
  return {record - (delivery.frame_pointer - delivery.sp),
          record + kRecordSize};
}

AddressRange PlaceFrameBelowInterrupted(const Delivery& delivery) {
  return PlaceFrame(delivery, InterruptedSp(*delivery.context));
}

void FixMovedFrame(Delivery& delivery, uint64_t distance) {
  delivery.frame_pointer += distance;
  auto& records = delivery.context->uc_mcontext.__reserved;
  for (size_t offset = 0; offset + sizeof(extra_context) <= sizeof records;) {
    auto& record = *reinterpret_cast<extra_context*>(&records[offset]);
    if (record.head.magic == EXTRA_MAGIC) record.datap += distance;
    if (record.head.size == 0) break;
    offset += record.head.size;
  }
}

size_t LeastAlternateStackSize() { return 5120; }

}  // namespace unspool::preload
