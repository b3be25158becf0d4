/* Prints its own stack, in plain C99. After ./dev install PREFIX:
 *
 *   cc backtrace.c -IPREFIX/include -LPREFIX/lib -lunspool
 *   LD_LIBRARY_PATH=PREFIX/lib ./a.out
 */
#include <inttypes.h>
#include <stdio.h>
#include <unspool/unspool.h>

int main(void) {
  unspool_frame frames[64];
  const unspool_result result = unspool_capture(frames, 64, 0, 0);

  for (int i = 0; i < result.count; ++i) {
    unspool_location location = {.size = sizeof location};
    char path[256];
    if (unspool_locate(frames[i].pc, &location, path, sizeof path) == 0) {
      printf("#%d %s+0x%" PRIxPTR "\n", i, path, location.offset);
    } else {
      printf("#%d 0x%" PRIxPTR "\n", i, frames[i].pc);
    }
  }
  printf("(%s)\n", unspool_end_name(result.end));
  return result.end == UNSPOOL_END_ROOT ? 0 : 1;
}
