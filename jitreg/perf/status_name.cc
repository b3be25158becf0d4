#include <unspool/perf.h>

const char* unspool_perf_status_name(uint32_t status) {
  switch (status) {
    case UNSPOOL_PERF_OK:
      return "ok";
    case UNSPOOL_PERF_INVALID_ARGUMENT:
      return "invalid argument";
    case UNSPOOL_PERF_OUT_OF_MEMORY:
      return "out of memory";
    case UNSPOOL_PERF_SYSTEM_ERROR:
      return "a system call failed";
    case UNSPOOL_PERF_NO_FILE:
      return "there is no such file";
    case UNSPOOL_PERF_WRONG_OWNER:
      return "another user owns the file";
    case UNSPOOL_PERF_WORLD_WRITABLE:
      return "any user can write to the file";
    case UNSPOOL_PERF_IS_LINK:
      return "the file is a link";
    case UNSPOOL_PERF_NOT_REGULAR_FILE:
      return "the file is not a regular file";
    case UNSPOOL_PERF_STALE_FILE:
      return "the file is left over from an earlier process";
    case UNSPOOL_PERF_BAD_HEADER:
      return "the file is not a jitdump of this version and CPU";
    case UNSPOOL_PERF_BROKEN_JITDUMP:
      return "a jitdump record has an impossible size";
    case UNSPOOL_PERF_ALREADY_EXPORTING:
      return "an export is already running";
    default:
      return "unknown";
  }
}
