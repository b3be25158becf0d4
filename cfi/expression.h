// Evaluates DWARF expressions. Signal-safe.
#ifndef UNSPOOL_CFI_EXPRESSION_H_
#define UNSPOOL_CFI_EXPRESSION_H_

#include <cstdint>
#include <optional>

#include "base/memory/memory_reader.h"
#include "cfi/frame_section.h"
#include "cfi/registers.h"

namespace unspool::cfi {

enum class EvaluationError : uint8_t {
  kNone,
  // Or over one of the limits below.
  kMalformed,
  kUnreadableMemory,
  kUnknownRegister,
};

struct Evaluation {
  EvaluationError error;
  uint64_t value = 0;

  bool ok() const { return error == EvaluationError::kNone; }
};

inline constexpr int kMaxExpressionDepth = 32;
inline constexpr int kMaxExpressionSteps = 1024;

// `expression` is as a Row names it. A register's rule starts with the CFA on
// the stack, and the CFA's own rule with nothing.
Evaluation EvaluateExpression(const FrameSection& section, uint32_t expression,
                              std::optional<uint64_t> cfa,
                              const Registers& registers, MemoryReader memory);

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_EXPRESSION_H_
