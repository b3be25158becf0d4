// Words for the public enumerations.
#include <unspool/unspool.h>

const char* unspool_end_name(uint32_t end) {
  switch (end) {
    case UNSPOOL_END_ROOT:
      return "reached the root";
    case UNSPOOL_END_BUFFER_FULL:
      return "buffer full";
    case UNSPOOL_END_NO_RULE:
      return "no unwind rule";
    case UNSPOOL_END_UNREADABLE_MEMORY:
      return "unreadable memory";
    case UNSPOOL_END_BAD_CFI:
      return "malformed CFI";
    case UNSPOOL_END_BAD_RETURN_ADDRESS:
      return "return address is not code";
    case UNSPOOL_END_ZERO_RETURN_ADDRESS:
      return "return address is zero";
    case UNSPOOL_END_NO_PROGRESS:
      return "no progress up the stack";
    case UNSPOOL_END_UNKNOWN_REGISTER:
      return "needed register is unknown";
    case UNSPOOL_END_INVALID_ARGUMENT:
      return "invalid argument";
    case UNSPOOL_END_RETURN_PROBE:
      return "return probe";
    default:
      return "unknown";
  }
}

const char* unspool_method_name(uint32_t method) {
  switch (method) {
    case UNSPOOL_METHOD_REGISTERS:
      return "registers";
    case UNSPOOL_METHOD_FRAME_POINTER:
      return "frame pointer";
    case UNSPOOL_METHOD_TABLE:
      return "table";
    case UNSPOOL_METHOD_CFI:
      return "CFI";
    case UNSPOOL_METHOD_SIGNAL_FRAME:
      return "signal frame";
    case UNSPOOL_METHOD_FAILED_CALL:
      return "failed call";
    case UNSPOOL_METHOD_ANALYSIS:
      return "analysis";
    case UNSPOOL_METHOD_GUESS:
      return "guess";
    case UNSPOOL_METHOD_RUNTIME:
      return "runtime";
    case UNSPOOL_METHOD_STORED:
      return "stored";
    case UNSPOOL_METHOD_UNLOADED:
      return "unloaded";
    default:
      return "unknown";
  }
}
