#include <unspool/jit.h>

const char* unspool_jit_status_name(uint32_t status) {
  switch (status) {
    case UNSPOOL_JIT_OK:
      return "ok";
    case UNSPOOL_JIT_INVALID_ARGUMENT:
      return "invalid argument";
    case UNSPOOL_JIT_OUT_OF_MEMORY:
      return "out of memory";
    case UNSPOOL_JIT_OVERLAP:
      return "the code overlaps registered code";
    case UNSPOOL_JIT_STALE_HANDLE:
      return "the handle is not registered";
    case UNSPOOL_JIT_MALFORMED_CFI:
      return "the CFI is malformed";
    case UNSPOOL_JIT_CFI_MISSES_CODE:
      return "the CFI describes none of the code";
    case UNSPOOL_JIT_BAD_STEPS:
      return "a step is out of order, outside the code or over a limit";
    case UNSPOOL_JIT_BAD_POSITIONS:
      return "a position is out of order or outside the code";
    case UNSPOOL_JIT_MALFORMED_OBJECT:
      return "the ELF object is malformed";
    case UNSPOOL_JIT_TOO_LARGE:
      return "the code or its description is too large";
    case UNSPOOL_JIT_NOT_MOVABLE:
      return "code in several ranges cannot be moved";
    case UNSPOOL_JIT_NOT_FOUND:
      return "no generated code is known there";
    case UNSPOOL_JIT_NO_CODE:
      return "the ELF object has no code with an address";
    default:
      return "unknown";
  }
}
