/* From an address to its function, file, line, column and inlined calls. Link
 * with -lunspool_symbolize -lunspool. docs/symbols.md has the details.
 *
 * Every call is thread-safe. None is signal-safe: they allocate, lock and read
 * files, though no descriptor stays open. <unspool/crash.h> is for crashes.
 */
#ifndef UNSPOOL_SYMBOLIZE_H_
#define UNSPOOL_SYMBOLIZE_H_

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unspool/unspool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Prints the caller's stack with names and lines, in colour on a terminal.
 * Returns 0 or an errno value. */
UNSPOOL_API int unspool_print_stack(FILE* stream);

/* Holds what has been read of modules. Wherever one is asked for, null means
 * the process's own, which has the default options. */
typedef struct unspool_symbolizer unspool_symbolizer;

/* Zero it, then set `size` and what else applies. */
typedef struct unspool_symbolizer_options {
  /* sizeof(unspool_symbolizer_options). */
  size_t size;
  /* Folders of debug files, in any layout. They are searched before those in
   * $UNSPOOL_DEBUG_DIRS and /usr/lib/debug. */
  const char* const* debug_directories;
  size_t debug_directory_count;
  /* How many bytes it may keep. 0 for 1 GiB. */
  size_t memory_limit;
} unspool_symbolizer_options;

/* `options` may be null. Reads nothing yet. Returns null, with errno set to
 * EINVAL or ENOMEM, on failure. */
UNSPOOL_API unspool_symbolizer* unspool_symbolizer_create(
    const unspool_symbolizer_options* options);

/* Does nothing with null. Symbols that it has given stay valid. */
UNSPOOL_API void unspool_symbolizer_destroy(unspool_symbolizer* symbolizer);

/* One function that is active at an address. Only the library makes these, and
 * it may add fields at the end. No string is null: what is unknown is "" or 0.
 */
typedef struct unspool_symbol {
  /* The function that this one was inlined into, or null. There, `file`, `line`
   * and `column` are those of the call. */
  const struct unspool_symbol* inlined_into;
  /* Demangled. */
  const char* function;
  const char* linkage_name;
  const char* file;
  uint32_t line;
  uint32_t column;
  /* Where generated code gives one in place of a line; otherwise -1. */
  int64_t bytecode_index;
  /* The module's path, and the address as its file numbers it. */
  const char* module;
  uintptr_t offset;
  /* 1 for code from a JIT. */
  uint32_t is_generated;
  /* Why something may be missing: a file is absent, damaged, of another build
   * or over the memory limit. */
  const char* problem;
} unspool_symbol;

/* Names an address of this process, innermost function first. With
 * `is_return_address`, it names the call before `pc`: pass 1 for what
 * unspool_backtrace gives, but 0 for a pc that a signal interrupted, such as
 * the first of unspool_backtrace_context.
 * Returns null only if memory runs out. */
UNSPOOL_API unspool_symbol* unspool_symbolize(unspool_symbolizer* symbolizer,
                                              uintptr_t pc,
                                              int is_return_address);

/* The same for an address as the ELF file at `path` numbers it. If a build ID
 * is given, only files that have it are used, and `path` need not exist. */
UNSPOOL_API unspool_symbol* unspool_symbolize_file(
    unspool_symbolizer* symbolizer, const char* path, const uint8_t* build_id,
    size_t build_id_size, uint64_t address);

/* Frees a whole chain, given its first symbol or null. */
UNSPOOL_API void unspool_symbol_free(unspool_symbol* symbol);

/* Returns the text that unspool_print_stack would print for a captured trace,
 * without colour. Pass it to free(). Null if memory runs out. */
UNSPOOL_API char* unspool_format_trace(unspool_symbolizer* symbolizer,
                                       const unspool_frame* frames,
                                       unspool_result result);

#ifdef __cplusplus
}
#endif

#endif /* UNSPOOL_SYMBOLIZE_H_ */
