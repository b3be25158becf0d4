#include "tests/support/trace.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <sstream>

#include "tests/support/machine.h"

// libgcc exports this, but no installed header declares it.
struct FdeBases {
  void* text;
  void* data;
  void* function;
};
const void* LibgccFindFde(uintptr_t pc,
                          FdeBases* bases) asm("_Unwind_Find_FDE");

namespace unspool::test {
namespace {

bool SamePlace(const unspool_frame& a, const unspool_frame& b) {
  return a.pc == b.pc && a.sp == b.sp &&
         a.is_return_address == b.is_return_address;
}

struct LibgccWalk {
  uintptr_t first_pc;
  std::span<unspool_frame> frames;
  int skip;
  bool started = false;
  unspool_result result = {0, UNSPOOL_END_NO_RULE, 0};
};

_Unwind_Reason_Code VisitFrame(_Unwind_Context* context, void* argument) {
  auto& walk = *static_cast<LibgccWalk*>(argument);
  int interrupted = 0;
  const uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
  walk.started |= pc == walk.first_pc;
  if (!walk.started) return _URC_NO_REASON;
  if (pc == 0) {
    walk.result.end = UNSPOOL_END_ROOT;
    return _URC_END_OF_STACK;
  }
  if (walk.skip-- > 0) return _URC_NO_REASON;
  if (walk.result.count == std::ssize(walk.frames)) {
    walk.result.end = UNSPOOL_END_BUFFER_FULL;
    return _URC_END_OF_STACK;
  }
  // What libgcc calls the CFA here is the callee's, which is this frame's sp.
  // On AArch64 that of a signal frame is the place of the saved registers.
  const uintptr_t sp = interrupted != 0
                           ? _Unwind_GetGR(context, __builtin_dwarf_sp_column())
                           : _Unwind_GetCFA(context);
  walk.frames[walk.result.count++] = {pc, sp, UNSPOOL_METHOD_CFI,
                                      interrupted == 0 ? 1U : 0U};
  return _URC_NO_REASON;
}

unspool_result WalkFrom(uintptr_t pc, unspool_frame* frames, int max,
                        int skip) {
  LibgccWalk walk = {pc, {frames, static_cast<size_t>(max)}, skip};
  _Unwind_Backtrace(VisitFrame, &walk);
  return walk.result;
}

}  // namespace

bool FullTrace::operator==(const FullTrace& other) const {
  return result.end == other.result.end &&
         std::equal(buffer.begin(), buffer.begin() + result.count,
                    other.buffer.begin(),
                    other.buffer.begin() + other.result.count, SamePlace);
}

size_t CommonPrefix(Frames a, Frames b) {
  return std::mismatch(a.begin(), a.end(), b.begin(), b.end(), SamePlace)
             .first -
         a.begin();
}

bool EndsWith(Frames frames, Frames suffix) {
  return frames.size() >= suffix.size() &&
         CommonPrefix(frames.last(suffix.size()), suffix) == suffix.size();
}

FullTrace TraceOfContext(const void* context, unsigned options) {
  FullTrace trace;
  trace.result = unspool_capture_context(context, trace.buffer.data(),
                                         kMaxFrames, 0, options);
  return trace;
}

FullTrace TraceOfRegisters(const unspool_registers& registers) {
  FullTrace trace;
  trace.result = unspool_capture_registers(&registers, trace.buffer.data(),
                                           kMaxFrames, 0, 0);
  return trace;
}

bool PcTrace::HasPcsOf(Frames frames) const {
  return std::equal(pcs.begin(), pcs.begin() + count, frames.begin(),
                    frames.end(), [](void* pc, const unspool_frame& frame) {
                      return AddressOf(pc) == frame.pc;
                    });
}

[[gnu::noinline]] unspool_result LibgccCapture(unspool_frame* frames, int max,
                                               int skip, unsigned /*options*/) {
  return WalkFrom(AddressOf(__builtin_return_address(0)), frames, max, skip);
}

unspool_result LibgccCaptureContext(const void* context, unspool_frame* frames,
                                    int max, int skip, unsigned /*options*/) {
  return WalkFrom(RegistersOf(*static_cast<const ucontext_t*>(context)).pc,
                  frames, max, skip);
}

bool HasCfi(const unspool_frame& frame) {
  FdeBases bases = {};
  return LibgccFindFde(frame.pc - frame.is_return_address, &bases) != nullptr;
}

[[gnu::noinline]] void Comparison::Capture() {
  const CaptureFunction functions[] = {unspool_capture, LibgccCapture};
  FullTrace* const traces[] = {&actual, &libgcc};
  // No compiler unrolls over an atomic, so this stays one call instruction.
  for (std::atomic<int> i = 0; i < 2; ++i) {
    traces[i]->result =
        functions[i](traces[i]->buffer.data(), kMaxFrames, 0, 0);
  }
  bare.count = unspool_backtrace(bare.pcs.data(), kMaxFrames);
  // This call is another instruction, so only its callers can be compared.
  bare.pcs[0] = reinterpret_cast<void*>(libgcc.buffer[0].pc);
}

void Comparison::CaptureInto(void* comparison) {
  static_cast<Comparison*>(comparison)->Capture();
}

bool Comparison::Agrees() const {
  return libgcc.complete() && actual == libgcc &&
         bare.HasPcsOf(libgcc.frames());
}

bool IsIn(uintptr_t address, const std::string& prefix) {
  return DescribeAddress(address).starts_with(prefix);
}

std::string DescribeAddress(uintptr_t address) {
  std::ostringstream out;
  out << std::hex << std::showbase;
  Dl_info info = {};
  link_map* module = nullptr;
  if (dladdr1(reinterpret_cast<void*>(address), &info,
              reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) {
    out << address;
    return out.str();
  }
  out << std::filesystem::path(info.dli_fname).filename().string() << '+'
      << address - module->l_addr;
  if (info.dli_sname != nullptr) out << " (" << info.dli_sname << ')';
  return out.str();
}

std::string DescribeFrame(const unspool_frame& frame) {
  std::ostringstream out;
  out << DescribeAddress(frame.pc) << " sp=0x" << std::hex << frame.sp
      << (frame.is_return_address != 0 ? "" : " interrupted");
  return out.str();
}

std::ostream& operator<<(std::ostream& out, const FullTrace& trace) {
  for (const unspool_frame& frame : trace.frames()) {
    out << "\n  " << DescribeFrame(frame) << ", "
        << unspool_method_name(frame.method);
  }
  return out << "\n  end: " << unspool_end_name(trace.result.end) << ", "
             << DescribeAddress(trace.result.address) << '\n';
}

std::ostream& operator<<(std::ostream& out, const Comparison& comparison) {
  out << "\nunspool_capture:" << comparison.actual
      << "libgcc:" << comparison.libgcc << "unspool_backtrace:";
  for (int i = 0; i < comparison.bare.count; ++i) {
    out << "\n  " << DescribeAddress(AddressOf(comparison.bare.pcs[i]));
  }
  return out << '\n';
}

}  // namespace unspool::test
