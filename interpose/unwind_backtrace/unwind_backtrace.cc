// libunspool_unwind_backtrace: _Unwind_Backtrace and its accessors.
// Signal-safe.
//
// Exceptions and cancellation stay with libgcc. Their personality routines call
// the same accessors, which pass on any context that is not ours.
#include <dlfcn.h>
#include <unspool/unspool.h>
#include <unwind.h>

#include <atomic>
#include <cstdint>

#include "base/memory/checked_memory.h"
#include "interpose/function_bounds.h"

namespace unspool::interpose {
namespace {

class BacktraceContext {
 public:
  BacktraceContext() = default;
  // Another unwinder's context may come to lie here, with its start unwritten.
  ~BacktraceContext() { *static_cast<volatile uint64_t*>(&mark_) = 0; }
  BacktraceContext(const BacktraceContext&) = delete;
  BacktraceContext& operator=(const BacktraceContext&) = delete;

  // Null for another unwinder's.
  static BacktraceContext* From(_Unwind_Context* context) {
    const auto address = reinterpret_cast<uint64_t>(context);
    return LoadWord(address) == MarkAt(address)
               ? reinterpret_cast<BacktraceContext*>(context)
               : nullptr;
  }

  _Unwind_Context* handle() { return reinterpret_cast<_Unwind_Context*>(this); }
  unspool_cursor& cursor() { return cursor_; }
  const unspool_frame& frame() const { return cursor_.frame; }

 private:
  // libgcc's contexts start with a register or a pointer, and LLVM's with a
  // vtable.
  static uint64_t MarkAt(uint64_t address) {
    return address ^ 0xf00d'7e57'c0de'5eed;
  }

  uint64_t mark_ = MarkAt(reinterpret_cast<uint64_t>(this));
  unspool_cursor cursor_;
};

// A plugin may load us behind libgcc, and a later one bind to us all the same.
template <auto kHook>
auto NextAccessor(const char* name) {
  static constinit std::atomic<void*> next = nullptr;
  if (next == nullptr) next = dlsym(RTLD_NEXT, name);
  if (next == nullptr)
    next = dlsym(dlopen("libgcc_s.so.1", RTLD_NOLOAD | RTLD_LAZY), name);
  return reinterpret_cast<decltype(kHook)>(next.load());
}

}  // namespace
}  // namespace unspool::interpose

using unspool::interpose::BacktraceContext;

#define UNSPOOL_NEXT(name) unspool::interpose::NextAccessor<name>(#name)

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
_Unwind_Reason_Code _Unwind_Backtrace(_Unwind_Trace_Fn visit, void* argument) {
  BacktraceContext context;
  unspool_cursor& cursor = context.cursor();
  unspool_cursor_init(&cursor, 0);
  while (unspool_cursor_step(&cursor) != 0) {
    if (visit(context.handle(), argument) != _URC_NO_REASON)
      return _URC_FATAL_PHASE1_ERROR;
  }
  // libgcc shows one more frame after the root, at address 0, and some callers
  // drop their last frame for that.
  if (cursor.end == UNSPOOL_END_ROOT ||
      cursor.end == UNSPOOL_END_ZERO_RETURN_ADDRESS) {
    cursor.frame = {0, cursor.frame.sp, UNSPOOL_METHOD_CFI, 1};
    if (visit(context.handle(), argument) != _URC_NO_REASON)
      return _URC_FATAL_PHASE1_ERROR;
  }
  return _URC_END_OF_STACK;
}

_Unwind_Ptr _Unwind_GetIP(_Unwind_Context* context) {
  const BacktraceContext* own = BacktraceContext::From(context);
  return own != nullptr ? own->frame().pc
                        : UNSPOOL_NEXT(_Unwind_GetIP)(context);
}

_Unwind_Ptr _Unwind_GetIPInfo(_Unwind_Context* context, int* is_interrupted) {
  const BacktraceContext* own = BacktraceContext::From(context);
  if (own == nullptr)
    return UNSPOOL_NEXT(_Unwind_GetIPInfo)(context, is_interrupted);
  *is_interrupted = own->frame().is_return_address == 0;
  return own->frame().pc;
}

// That of the frame's callee, as in libgcc.
_Unwind_Word _Unwind_GetCFA(_Unwind_Context* context) {
  const BacktraceContext* own = BacktraceContext::From(context);
  return own != nullptr ? own->frame().sp
                        : UNSPOOL_NEXT(_Unwind_GetCFA)(context);
}

_Unwind_Word _Unwind_GetGR(_Unwind_Context* context, int number) {
  BacktraceContext* own = BacktraceContext::From(context);
  if (own == nullptr) return UNSPOOL_NEXT(_Unwind_GetGR)(context, number);
  uintptr_t value = 0;
  unspool_cursor_register(&own->cursor(), number, &value);
  return value;
}

_Unwind_Ptr _Unwind_GetRegionStart(_Unwind_Context* context) {
  const BacktraceContext* own = BacktraceContext::From(context);
  return own != nullptr ? unspool::interpose::FunctionOf(own->frame()).start
                        : UNSPOOL_NEXT(_Unwind_GetRegionStart)(context);
}

// Only a personality routine has a use for these three.
void* _Unwind_GetLanguageSpecificData(_Unwind_Context* context) {
  return BacktraceContext::From(context) != nullptr
             ? nullptr
             : UNSPOOL_NEXT(_Unwind_GetLanguageSpecificData)(context);
}

_Unwind_Ptr _Unwind_GetDataRelBase(_Unwind_Context* context) {
  return BacktraceContext::From(context) != nullptr
             ? 0
             : UNSPOOL_NEXT(_Unwind_GetDataRelBase)(context);
}

_Unwind_Ptr _Unwind_GetTextRelBase(_Unwind_Context* context) {
  return BacktraceContext::From(context) != nullptr
             ? 0
             : UNSPOOL_NEXT(_Unwind_GetTextRelBase)(context);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

}  // extern "C"
#pragma GCC visibility pop

// dlsym takes the loader's lock, which a throw must not wait for.
[[gnu::constructor]] static void FindNextAccessors() {
  UNSPOOL_NEXT(_Unwind_GetCFA);
  UNSPOOL_NEXT(_Unwind_GetDataRelBase);
  UNSPOOL_NEXT(_Unwind_GetGR);
  UNSPOOL_NEXT(_Unwind_GetIP);
  UNSPOOL_NEXT(_Unwind_GetIPInfo);
  UNSPOOL_NEXT(_Unwind_GetLanguageSpecificData);
  UNSPOOL_NEXT(_Unwind_GetRegionStart);
  UNSPOOL_NEXT(_Unwind_GetTextRelBase);
}
