// Traces as values, and libgcc's unwinder as an independent source of them.
// Whatever does not involve a string or a stream is signal-safe.
#ifndef UNSPOOL_TESTS_SUPPORT_TRACE_H_
#define UNSPOOL_TESTS_SUPPORT_TRACE_H_

#include <unspool/unspool.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <span>
#include <string>

namespace unspool::test {

inline constexpr int kMaxFrames = 256;

using Frames = std::span<const unspool_frame>;
using CaptureFunction = decltype(&unspool_capture);
using ContextCaptureFunction = decltype(&unspool_capture_context);

struct FullTrace {
  Frames frames() const { return Frames(buffer).first(result.count); }
  bool complete() const { return result.end == UNSPOOL_END_ROOT; }

  // Compares pcs, sps, kinds of pc and the end, but not the methods.
  bool operator==(const FullTrace& other) const;

  unspool_result result = {0, UNSPOOL_END_INVALID_ARGUMENT, 0};
  std::array<unspool_frame, kMaxFrames> buffer;
};

// How many innermost frames agree in pc, sp and kind of pc.
size_t CommonPrefix(Frames a, Frames b);
bool EndsWith(Frames frames, Frames suffix);

FullTrace TraceOfContext(const void* context, unsigned options = 0);
FullTrace TraceOfRegisters(const unspool_registers& registers);

// The bare pcs of unspool_backtrace and unspool_backtrace_context.
struct PcTrace {
  bool HasPcsOf(Frames frames) const;

  int count = 0;
  std::array<void*, kMaxFrames> pcs;
};

// unspool_capture by libgcc, which may crash on bad CFI or a bad stack.
unspool_result LibgccCapture(unspool_frame* frames, int max, int skip,
                             unsigned options);

// The same for the context of a signal whose handler is running.
unspool_result LibgccCaptureContext(const void* context, unspool_frame* frames,
                                    int max, int skip, unsigned options);

// Whether libgcc finds an FDE for the frame.
bool HasCfi(const unspool_frame& frame);

// What both unwinders make of one and the same call instruction.
struct Comparison {
  void Capture();

  // Capture, as a callback for C code.
  static void CaptureInto(void* comparison);

  // Whether all traces are the same, down to the root.
  bool Agrees() const;

  FullTrace actual;  // unspool_capture
  PcTrace bare;      // unspool_backtrace
  FullTrace libgcc;
};

// Whether the address lies in a module whose file name starts with `prefix`.
bool IsIn(uintptr_t address, const std::string& prefix);

// "module+0xoffset (symbol)", as the dynamic loader knows the address.
std::string DescribeAddress(uintptr_t address);
std::string DescribeFrame(const unspool_frame& frame);
std::ostream& operator<<(std::ostream& out, const FullTrace& trace);
std::ostream& operator<<(std::ostream& out, const Comparison& comparison);

template <typename T>
uintptr_t AddressOf(T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_TRACE_H_
