/* Crash reports, and dumps of a live process's threads. docs/crashes.md has the
 * details.
 *
 *   unspool_crash_install(NULL);
 */
#ifndef UNSPOOL_CRASH_H_
#define UNSPOOL_CRASH_H_

#include <stddef.h>
#include <stdint.h>
#include <unspool/unspool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Flags, to be combined with |. */
/* The descriptor gets one line of JSON in place of text. */
#define UNSPOOL_CRASH_JSON 0x1u
/* The descriptor gets nothing. It takes a `directory`. */
#define UNSPOOL_CRASH_FILES_ONLY 0x2u
/* Other threads are not listed. A dump leaves them running. A crash still stops
 * them, so that none can end the process as if all were well. */
#define UNSPOOL_CRASH_NO_OTHER_THREADS 0x4u
/* No process is started, so frames in modules get function names only. */
#define UNSPOOL_CRASH_NO_HELPER 0x8u

/* Zero it, then set `size` and what else applies. Strings are copied. */
typedef struct unspool_crash_options {
  /* sizeof(unspool_crash_options). */
  size_t size;
  uint32_t flags;
  /* Where reports go. 0 stands for standard error. If its number goes to
   * another file later on, that gets reports only if it looks like a log. */
  int descriptor;
  /* If not null, each report is also saved here, as text and as JSON, in new
   * files that only their owner can read. */
  const char* directory;
  /* The unspool command, which adds lines and inlined calls. If null, it is
   * ../bin/unspool from libunspool.so, or else the one on PATH. It is not run
   * once that file, or the process's root directory, has changed. */
  const char* helper_path;
  /* How long the helper may take. 0 for 10 seconds. */
  uint32_t helper_timeout_ms;
  /* If not 0, unspool_crash_install makes this signal dump all threads, in
   * place of what it did. That comes back if a later call chooses another. */
  int dump_signal;
} unspool_crash_options;

/* Reports SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP and SIGSYS from now
 * on, after which the process dies as it would have. A handler that is already
 * installed runs first, and a fault that it repairs is no crash.
 *
 * Also prepares the calling thread; see below. `options` may be null. A second
 * call replaces the options. Thread-safe; not signal-safe.
 *
 * Returns 0, or an errno value and changes nothing: EINVAL for the options,
 * EBADF for a descriptor that was given, ENOMEM, or why the directory or the
 * helper that was given cannot be used. */
UNSPOOL_API int unspool_crash_install(const unspool_crash_options* options);

/* Gives the calling thread an alternate signal stack until it exits, unless it
 * has one that is large enough. Without one, all crashes are reported but an
 * overflow of the thread's stack. Returns 0 or an errno value. Not signal-safe.
 * Linking with -lunspool_threads does this for every new thread. */
UNSPOOL_API int unspool_crash_prepare_thread(void);

/* Writes a report of all threads, and returns. It needs no
 * unspool_crash_install. The other threads pause for it, and a system call that
 * one is in may fail with EINTR. With null `options` it uses those installed,
 * or the defaults.
 *
 * Returns 0, an errno value as above, EBUSY if a report is under way, EBADF if
 * the descriptor is no place for a report, or why the report could not be
 * written. Signal-safe, though it can take seconds. */
UNSPOOL_API int unspool_dump_threads(const unspool_crash_options* options);

/* The stack of another thread of this process, for a watchdog. `thread_id` is
 * what gettid returns there. The thread pauses meanwhile, as for a dump.
 *
 * Returns 0 and fills in `result`, or ETIMEDOUT, ESRCH, or EINVAL, which is
 * also for the calling thread's own ID. Signal-safe. */
UNSPOOL_API int unspool_capture_thread(int thread_id, uint32_t timeout_ms,
                                       unspool_frame* frames, int max,
                                       unspool_result* result);

/* Sets a line of context that reports show, for the process or for the calling
 * thread until it exits. A null `value` removes the key. Both are copied, and a
 * value is cut to 1,024 bytes.
 *
 * Returns 0, EINVAL for a key that is empty or has over 64 bytes, ENOSPC for a
 * seventeenth key, or ENOMEM. Thread-safe; not signal-safe. */
UNSPOOL_API int unspool_annotate(const char* key, const char* value);
UNSPOOL_API int unspool_annotate_thread(const char* key, const char* value);

/* Adds a fiber's stack, from any detailed capture, to a report. `name` may be
 * null. All is copied. */
typedef void (*unspool_add_fiber)(void* report, uint64_t id, const char* name,
                                  const unspool_frame* frames,
                                  unspool_result result);

/* Zero it, then set `size` and what else applies. In a crash, the other threads
 * are stopped where they were, so a hook should take no lock and not allocate.
 * One that faults, aborts, exits or hangs is abandoned, and the report goes on.
 */
typedef struct unspool_crash_hooks {
  /* sizeof(unspool_crash_hooks). */
  size_t size;
  /* Gets each finished report or dump in both forms, once it has been written.
   * One is empty if memory ran out. In a crash, it has 10 seconds. */
  void (*on_report)(const char* text, const char* json, void* user);
  /* Calls add(report, ...) for each parked fiber. In a crash, it has 10
   * seconds. In a dump, the other threads are running. */
  void (*list_fibers)(unspool_add_fiber add, void* report, void* user);
  void* user;
} unspool_crash_hooks;

/* Replaces the hooks with a copy of these, or with none if it is null. A report
 * that is under way may still call the old ones. Returns 0 or EINVAL.
 * Thread-safe; not signal-safe. */
UNSPOOL_API int unspool_crash_set_hooks(const unspool_crash_hooks* hooks);

#ifdef __cplusplus
}
#endif

#endif /* UNSPOOL_CRASH_H_ */
