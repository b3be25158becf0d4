// libunspool_libunwind: libunwind's local API, as programs get it with
// UNW_LOCAL_ONLY. Signal-safe.
#include <ucontext.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <new>

#include "cfi/cpu.h"
#include "interpose/function_bounds.h"
#include "interpose/libunwind/x86_64/abi.h"
#include "interpose/libunwind/x86_64/procedure_name.h"
#include "interpose/libunwind/x86_64/real_libunwind.h"
#include "unwind/context.h"

namespace unspool::libunwind {

// What an unw_cursor_t holds.
class [[gnu::may_alias]] LocalCursor {
 public:
  // False for one that the real libunwind has made, which starts with a
  // pointer.
  bool is_ours() const { return mark_ == kMark; }
  const unspool_frame& frame() const {
    return is_at_context_ ? first_frame_ : cursor_.frame;
  }

  void StartAtSignal(const ucontext_t& context) {
    mark_ = kMark;
    is_at_context_ = false;
    unspool_cursor_init_context(&cursor_, &context, 0);
  }

  // Registers that are merely given may be junk, and so are followed through
  // the kernel. But a context is nearly always that of a caller just above us,
  // which a walk from here reaches with no system call.
  [[gnu::always_inline]] void StartAtCall(const ucontext_t& context) {
    constexpr int kMaxSteps = 4;
    mark_ = kMark;
    is_at_context_ = true;
    cpu::StoreRegisters(context, first_registers_);
    first_frame_ = {first_registers_[cpu::kRip], first_registers_[cpu::kRsp],
                    UNSPOOL_METHOD_REGISTERS, 1};
    unspool_cursor_init(&cursor_, 0);
    for (int i = 0; i < kMaxSteps && cursor_.frame.sp < first_frame_.sp &&
                    unspool_cursor_step(&cursor_) != 0;
         ++i) {
    }
    if (cursor_.frame.sp != first_frame_.sp) StartAtFirstRegisters();
  }

  int Step() {
    if (unspool_cursor_step(&cursor_) != 0) {
      is_at_context_ = false;
      return 1;
    }
    if (cursor_.end == UNSPOOL_END_ROOT ||
        cursor_.end == UNSPOOL_END_ZERO_RETURN_ADDRESS)
      return 0;
    return cursor_.end == UNSPOOL_END_NO_RULE ? kNoInformation : kBadFrame;
  }

  Result ReadRegister(unsigned number, uint64_t* value) {
    if (number == cpu::kRip || number == cpu::kRsp || number == kCfaRegister) {
      *value = number == cpu::kRip ? frame().pc : frame().sp;
      return kSuccess;
    }
    if (!is_at_context_)
      return unspool_cursor_register(&cursor_, number, value) != 0
                 ? kSuccess
                 : kBadRegister;
    if (number >= cpu::kRegisterCount ||
        (cpu::kCalleeSavedRegisters >> number & 1) == 0)
      return kBadRegister;
    *value = first_registers_[number];
    return kSuccess;
  }

 private:
  static constexpr uint64_t kMark = 0xf00d'7e57'c0de'5eed;

  [[gnu::noinline]] void StartAtFirstRegisters() {
    unspool_registers registers = {
        first_frame_.pc, first_frame_.sp, 0, 1, cpu::kCalleeSavedRegisters, {}};
    std::ranges::copy(first_registers_, registers.other);
    unspool_cursor_init_registers(&cursor_, &registers, 0);
  }

  uint64_t mark_;
  unspool_cursor cursor_;
  // The cursor is in the context's frame, but at a later call of that function.
  bool is_at_context_;
  unspool_frame first_frame_;
  uint64_t first_registers_[cpu::kRegisterCount];
};
static_assert(sizeof(LocalCursor) <= kCursorSize);

namespace {

[[gnu::noinline]] int StartRealCursor(LocalCursor* cursor,
                                      ucontext_t* context) {
  JoinRealAddressSpace();
  // If it was loaded late, our unw_getcontext has left out the floating-point
  // state that it needs to resume.
  gregset_t registers;
  std::ranges::copy(context->uc_mcontext.gregs, registers);
  CallReal("_Ux86_64_getcontext", context);
  std::ranges::copy(registers, context->uc_mcontext.gregs);
  return CallReal("_ULx86_64_init_local", cursor, context);
}

[[gnu::always_inline]] inline int Start(LocalCursor* cursor,
                                        ucontext_t* context, int flags) {
  if (flags != 0 && flags != kInitSignalFrame) return kUnsupported;
  if (flags == kInitSignalFrame || cpu::IsInSignalFrame(*context)) {
    cursor->StartAtSignal(*context);
  } else {
    cursor->StartAtCall(*context);
  }
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
UNSPOOL_LOCAL(int, init_local, LocalCursor* cursor, ucontext_t* context) {
  if (IsRealLibunwind(reinterpret_cast<uint64_t>(__builtin_return_address(0))))
    return StartRealCursor(cursor, context);
  return Start(cursor, context, 0);
}

UNSPOOL_LOCAL(int, init_local2, LocalCursor* cursor, ucontext_t* context,
              int flags) {
  return Start(cursor, context, flags);
}

UNSPOOL_LOCAL(int, step, LocalCursor* cursor) {
  return cursor->is_ours() ? cursor->Step()
                           : CallReal("_ULx86_64_step", cursor);
}

UNSPOOL_LOCAL(int, get_reg, LocalCursor* cursor, int number, uint64_t* value) {
  return cursor->is_ours()
             ? cursor->ReadRegister(number, value)
             : CallReal("_ULx86_64_get_reg", cursor, number, value);
}

// As in libunwind on this CPU, that is the frame which was interrupted.
UNSPOOL_LOCAL(int, is_signal_frame, LocalCursor* cursor) {
  return cursor->is_ours()
             ? cursor->frame().method == UNSPOOL_METHOD_SIGNAL_FRAME
             : CallReal("_ULx86_64_is_signal_frame", cursor);
}

UNSPOOL_LOCAL(int, get_proc_name, LocalCursor* cursor, char* name,
              size_t capacity, uint64_t* offset) {
  if (!cursor->is_ours())
    return CallReal("_ULx86_64_get_proc_name", cursor, name, capacity, offset);
  if (capacity == 0) return kNoMemory;
  uint64_t unwanted = 0;
  return NameProcedure(cursor->frame(), {name, capacity},
                       offset != nullptr ? offset : &unwanted);
}

UNSPOOL_LOCAL(int, get_proc_info, LocalCursor* cursor, ProcedureInfo* info) {
  if (!cursor->is_ours())
    return CallReal("_ULx86_64_get_proc_info", cursor, info);
  const AddressRange code = interpose::FunctionOf(cursor->frame());
  *info = {code.start, code.end, {}};
  return code.empty() ? kNoInformation : kSuccess;
}

// What we do not offer.

UNSPOOL_LOCAL(int, resume, LocalCursor* cursor) {
  return cursor->is_ours() ? kUnsupported
                           : CallReal("_ULx86_64_resume", cursor);
}

UNSPOOL_LOCAL(int, set_reg, LocalCursor* cursor, int number, uint64_t value) {
  return cursor->is_ours()
             ? kReadOnlyRegister
             : CallReal("_ULx86_64_set_reg", cursor, number, value);
}

UNSPOOL_LOCAL(int, get_fpreg, LocalCursor* cursor, int number,
              long double* value) {
  return cursor->is_ours()
             ? kBadRegister
             : CallReal("_ULx86_64_get_fpreg", cursor, number, value);
}

UNSPOOL_LOCAL(int, set_fpreg, LocalCursor* cursor, int number,
              long double value) {
  return cursor->is_ours()
             ? kBadRegister
             : CallReal("_ULx86_64_set_fpreg", cursor, number, value);
}

UNSPOOL_LOCAL(int, get_save_loc, LocalCursor* cursor, int number, void* place) {
  return cursor->is_ours()
             ? kUnsupported
             : CallReal("_ULx86_64_get_save_loc", cursor, number, place);
}

UNSPOOL_LOCAL(int, reg_states_iterate, LocalCursor* cursor, void* visit,
              void* argument) {
  return cursor->is_ours() ? kUnsupported
                           : CallReal("_ULx86_64_reg_states_iterate", cursor,
                                      visit, argument);
}

UNSPOOL_LOCAL(int, apply_reg_state, LocalCursor* cursor, void* state) {
  return cursor->is_ours()
             ? kUnsupported
             : CallReal("_ULx86_64_apply_reg_state", cursor, state);
}

// It must stay a tail call, or the trace would start here.
extern "C" [[gnu::visibility("default")]] int unw_backtrace(void** pcs,
                                                            int max) {
  return unspool_backtrace(pcs, max);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace unspool::libunwind
