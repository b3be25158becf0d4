/* A frame whose size depends on the length of the CPU's vectors. */
#include <arm_sve.h>

long Plain(void (*callback)(void*), void* argument) {
  svint64_t numbers = svindex_s64(1, 1);
  __asm__ volatile("" : : "r"(&numbers) : "memory");
  callback(argument);
  return svaddv_s64(svptrue_b64(), numbers);
}
