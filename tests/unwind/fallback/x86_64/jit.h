// Code that asmjit generates, and that nobody tells the unwinder about.
#ifndef UNSPOOL_TESTS_UNWIND_FALLBACK_X86_64_JIT_H_
#define UNSPOOL_TESTS_UNWIND_FALLBACK_X86_64_JIT_H_

#include <cstdint>

namespace unspool::test {

enum class JitFrame : uint8_t { kFrameless, kFramePointer, kRealigned };

// Sums callback(i) for i below `count`, by way of a second generated function
// with a jump table and more values than registers. Never freed.
using JitSum = int64_t(int64_t (*callback)(int64_t), int64_t count);
JitSum* GenerateSum(JitFrame frame);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_UNWIND_FALLBACK_X86_64_JIT_H_
