/* Reads and writes the files through which runtimes tell Linux perf about
 * generated code: perf maps and jitdump. docs/perf-formats.md has the details.
 *
 * Every call is thread-safe, and safe while other threads and signal handlers
 * capture. Only unspool_perf_status_name is signal-safe. No file descriptor
 * stays open after a call.
 */
#ifndef UNSPOOL_PERF_H_
#define UNSPOOL_PERF_H_

#include <stddef.h>
#include <stdint.h>
#include <unspool/unspool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum unspool_perf_status {
  UNSPOOL_PERF_OK = 0,
  /* A wrong `size`, an unknown flag, or a path for a format that is left out.
   */
  UNSPOOL_PERF_INVALID_ARGUMENT = 1,
  UNSPOOL_PERF_OUT_OF_MEMORY = 2,
  /* A system call failed, and errno says why. */
  UNSPOOL_PERF_SYSTEM_ERROR = 3,
  UNSPOOL_PERF_NO_FILE = 4,
  /* The file's owner is not this process's effective user. */
  UNSPOOL_PERF_WRONG_OWNER = 5,
  UNSPOOL_PERF_WORLD_WRITABLE = 6,
  /* A symbolic link or, to write to, a file with several hard links. */
  UNSPOOL_PERF_IS_LINK = 7,
  /* A FIFO, a socket, a device or a directory. */
  UNSPOOL_PERF_NOT_REGULAR_FILE = 8,
  /* The file was last written before this process started. */
  UNSPOOL_PERF_STALE_FILE = 9,
  /* Not a jitdump, or one of another version or CPU. */
  UNSPOOL_PERF_BAD_HEADER = 10,
  /* A record's size is impossible, so those after it cannot be found. */
  UNSPOOL_PERF_BROKEN_JITDUMP = 11,
  UNSPOOL_PERF_ALREADY_EXPORTING = 12
} unspool_perf_status;

/* A few words for a status. The string is static. */
UNSPOOL_API const char* unspool_perf_status_name(uint32_t status);

/* The formats, to be combined with |. */
#define UNSPOOL_PERF_MAP 0x1u
#define UNSPOOL_PERF_JITDUMP 0x2u
/* For imports: nothing more will be written. A last line needs no newline, and
 * a cut-off record counts as skipped. */
#define UNSPOOL_PERF_FINISHED 0x4u

/* Zero it, then set `size`, `flags` and what else applies. */
typedef struct unspool_perf_files {
  /* sizeof(unspool_perf_files). */
  size_t size;
  /* At least one format. */
  uint32_t flags;
  /* Null for /tmp/perf-PID.map. */
  const char* map_path;
  /* Null for each jit-PID.dump that this process has mapped, as runtimes do for
   * perf. With none mapped, that in the working directory or in /tmp. */
  const char* jitdump_path;
} unspool_perf_files;

/* What one import did for one format. */
typedef struct unspool_perf_report {
  /* Set this to sizeof(unspool_perf_report) before the call. */
  size_t size;
  /* An unspool_perf_status. The counts hold even if it is an error. */
  uint32_t status;
  /* Map lines, or load and move records, that took effect. */
  uint64_t entries;
  /* Lines and records that are malformed or cannot be used. */
  uint64_t skipped;
  /* The size of a cut-off tail, which is left for the next call. */
  uint64_t pending_bytes;
} unspool_perf_report;

/* Imports what has been added to the files since the last call, so that
 * unspool_jit_locate names the code and captures use its unwind records. Any
 * argument may be null; a null `files` means both formats at their defaults.
 *
 * An error in one file does not keep the others from being read. Returns the
 * first error. A file that is missing from its default place is none, though
 * its report says UNSPOOL_PERF_NO_FILE. */
UNSPOOL_API unspool_perf_status
unspool_perf_import(const unspool_perf_files* files, unspool_perf_report* map,
                    unspool_perf_report* jitdump);

/* Writes all code that is registered through <unspool/jit.h>, now and until
 * unspool_perf_export_stop, in the given formats. The map is appended to
 * /tmp/perf-PID.map. The jitdump goes into a new directory under `directory`,
 * or under /tmp if that is null; perf finds it by itself. If the call fails,
 * no export is under way, though files that it made may remain. */
UNSPOOL_API unspool_perf_status
unspool_perf_export_start(uint32_t formats, const char* directory);

/* Stops writing, and leaves the files for perf. A failed write ends the export
 * of its format, and never fails a registration; this returns the first such
 * error. */
UNSPOOL_API unspool_perf_status unspool_perf_export_stop(void);

#ifdef __cplusplus
}
#endif

#endif /* UNSPOOL_PERF_H_ */
