/* A sampling profiler for programs that profile themselves. Link with
 * -lunspool_profile -lunspool. docs/profiling.md has the details.
 *
 *   unspool_profile_start(NULL, NULL, 0);
 *   Work();
 *   unspool_profile_stop(NULL, 0);
 *
 * The unspool command runs beside the program. It gathers the samples and
 * writes the file, also if the program ends without a call to stop.
 *
 * Every call is thread-safe. None is signal-safe.
 */
#ifndef UNSPOOL_PROFILE_H_
#define UNSPOOL_PROFILE_H_

#include <stddef.h>
#include <stdint.h>
#include <unspool/unspool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero it, then set `size` and what else applies. */
typedef struct unspool_profile_options {
  /* sizeof(unspool_profile_options). */
  size_t size;
  /* Ends in .pb.gz, .folded or .html. Null for "unspool.pb.gz". */
  const char* path;
  /* As for `unspool record -e`. Null for "cpu". */
  const char* event;
  /* Samples a second in each thread, up to 10,000. 0 for 499. */
  uint32_t frequency;
  /* The rate drops as far as it must to keep sampling under this share of a
   * thread's time, from 0.01 to 50. 0 for 1, or for 50 if a frequency is given.
   */
  double max_overhead_percent;
  /* The unspool command. If null, it is ../bin/unspool from libunspool.so, or
   * else the one on PATH. */
  const char* helper_path;
} unspool_profile_options;

/* Starts sampling all threads. A thread of the library's own finds those that
 * start later within 10 ms, or 200 ms among thousands. Samples come on glibc's
 * signal 33, and the caller gets an alternate signal stack. `options` may be
 * null.
 *
 * Returns 0 or an errno value: EBUSY if the process is being profiled, EINVAL
 * for the options, ENOTSUP for an event that cannot be counted here, ENOENT if
 * the helper is missing, EPERM in a setuid or setgid program, EIO if the path
 * cannot be written. Then the cause is stored in `message`, as much as fits
 * with a NUL. `message` may be null if `capacity` is 0. */
UNSPOOL_API int unspool_profile_start(const unspool_profile_options* options,
                                      char* message, size_t capacity);

/* Stops sampling, and returns once the file is written. Stores the summary that
 * `unspool record` prints, or the cause of a failure. Returns 0, EINVAL if this
 * process has started no profile, or EIO. */
UNSPOOL_API int unspool_profile_stop(char* message, size_t capacity);

/* Samples the calling thread from now on, without waiting for it to be found.
 * For threads that live only milliseconds or run fibers, and those of a forked
 * child. Does nothing unless the process is being profiled. */
UNSPOOL_API void unspool_profile_add_thread(void);

#ifdef __cplusplus
}
#endif

#endif /* UNSPOOL_PROFILE_H_ */
