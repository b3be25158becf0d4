/* Prints how many frames there are, if the trace is complete. */
#include <stdio.h>
#include <unspool/crash.h>
#include <unspool/jit.h>
#include <unspool/perf.h>
#include <unspool/profile.h>
#include <unspool/symbolize.h>
#include <unspool/unspool.h>

int main(int argc, char** argv) {
  unspool_frame frames[16];
  const unspool_result result = unspool_capture(frames, 16, 0, 0);
  if (result.end != UNSPOOL_END_ROOT || unspool_prepare() != 0 ||
      unspool_crash_install(NULL) != 0)
    return 1;
  /* With an argument, it crashes. */
  if (argc > 1) return *argv[argc];
  printf("unspool %s: %d frames\n", UNSPOOL_VERSION, result.count);
  return 0;
}
