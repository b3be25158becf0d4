/* Walks the stacks of another address space: a process, a core file or a
 * recorded sample. Link with -lunspool_remote. docs/remote.md has an example.
 *
 * No call is signal-safe. A space may be used by one thread at a time. All that
 * it reads is treated as untrusted.
 */
#ifndef UNSPOOL_REMOTE_H_
#define UNSPOOL_REMOTE_H_

#include <stddef.h>
#include <stdint.h>
#include <unspool/unspool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct unspool_space unspool_space;

/* Copies `size` bytes from `address` in the other space and returns 1, or
 * returns 0 if it cannot give them all. */
typedef int (*unspool_read_function)(void* context, uintptr_t address,
                                     void* out, size_t size);

/* `read` may be null. Then only modules' files and stack snapshots are read,
 * which serves all but generated code and some Go programs, whose tables
 * are found through their data. Returns null if memory is short. */
UNSPOOL_API unspool_space* unspool_space_create(unspool_read_function read,
                                                void* context);
UNSPOOL_API void unspool_space_destroy(unspool_space* space);

/* Adds the module whose ELF header is mapped at `header`. Its file, at `path`,
 * stays open and gives what `read` cannot. `path` may be null. If `read` cannot
 * give the module's headers, nothing shows a file of another build, so check
 * its build ID first.
 *
 * Returns 0, or an errno value and adds nothing: ESTALE if the file is of
 * another build than the one in memory, ENOEXEC if there is no ELF module for
 * this CPU, EEXIST if it overlaps a module, EINVAL, ENOMEM, or why the file
 * cannot be opened. */
UNSPOOL_API int unspool_space_add_module(unspool_space* space, uintptr_t header,
                                         const char* path);

/* Returns 0, ENOENT or EINVAL. */
UNSPOOL_API int unspool_space_remove_module(unspool_space* space,
                                            uintptr_t header);

/* A copy of the stack, as it was when the registers were taken. */
typedef struct unspool_stack_snapshot {
  /* Where the first byte was. */
  uintptr_t start;
  const void* bytes;
  size_t size;
} unspool_stack_snapshot;

/* As unspool_capture_registers. With a snapshot, the stack is read from that
 * alone, and a walk that leaves it ends with UNSPOOL_END_UNREADABLE_MEMORY.
 * With null, the stack comes from `read`, so the thread must not be running. */
UNSPOOL_API unspool_result
unspool_space_capture(unspool_space* space, const unspool_registers* registers,
                      const unspool_stack_snapshot* snapshot,
                      unspool_frame* frames, int max, unsigned options);

#ifdef __cplusplus
}
#endif

#endif /* UNSPOOL_REMOTE_H_ */
