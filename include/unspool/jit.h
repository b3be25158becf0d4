/* Tells unspool about generated code, so that traces run through it and name
 * it. docs/jit.md has examples.
 *
 * Every call is thread-safe, and safe while other threads and signal handlers
 * capture. Only those that say so are signal-safe. Inputs are copied before a
 * call returns, and a call that fails changes nothing.
 *
 * fork waits for a call that is under way. If you make these calls under a lock
 * that your own pthread_atfork handler takes, register that handler after
 * unspool is loaded, or the two can deadlock. _Fork and clone do not wait. If
 * they catch another thread in a call, every change in the child fails with
 * UNSPOOL_JIT_OUT_OF_MEMORY, and captures go on working.
 */
#ifndef UNSPOOL_JIT_H_
#define UNSPOOL_JIT_H_

#include <stddef.h>
#include <stdint.h>
#include <unspool/unspool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum unspool_jit_status {
  UNSPOOL_JIT_OK = 0,
  /* A null pointer, a wrong `size`, an empty range or an unknown value. */
  UNSPOOL_JIT_INVALID_ARGUMENT = 1,
  UNSPOOL_JIT_OUT_OF_MEMORY = 2,
  /* The code overlaps code that is still registered. */
  UNSPOOL_JIT_OVERLAP = 3,
  /* The handle was never issued, or has been unregistered. */
  UNSPOOL_JIT_STALE_HANDLE = 4,
  UNSPOOL_JIT_MALFORMED_CFI = 5,
  /* The CFI describes none of the code. Check `eh_frame_address`. */
  UNSPOOL_JIT_CFI_MISSES_CODE = 6,
  /* Steps are out of order, outside the code, or break a limit. */
  UNSPOOL_JIT_BAD_STEPS = 7,
  /* Positions are out of order or outside the code. */
  UNSPOOL_JIT_BAD_POSITIONS = 8,
  UNSPOOL_JIT_MALFORMED_OBJECT = 9,
  /* The code spans 2 GiB or more, or its description is as large. */
  UNSPOOL_JIT_TOO_LARGE = 10,
  /* Only code that is one contiguous range can be moved. */
  UNSPOOL_JIT_NOT_MOVABLE = 11,
  /* No generated code is known at the address. */
  UNSPOOL_JIT_NOT_FOUND = 12,
  /* The object has no code, or none that has been given an address. */
  UNSPOOL_JIT_NO_CODE = 13
} unspool_jit_status;

/* A few words for a status. The string is static. Signal-safe. */
UNSPOOL_API const char* unspool_jit_status_name(uint32_t status);

/* Names one registration. 0 is never valid, and none is issued twice. */
typedef uint64_t unspool_jit_handle;

/* How to find the caller of generated code. */
typedef enum unspool_jit_unwind {
  /* Leave it to instruction analysis. */
  UNSPOOL_JIT_UNWIND_NOTHING = 0,
  /* Each function starts by pushing and setting the frame pointer, and pops it
   * just before it returns or jumps away. */
  UNSPOOL_JIT_UNWIND_FRAME_POINTER = 1,
  /* By `steps`. */
  UNSPOOL_JIT_UNWIND_STEPS = 2,
  /* By `eh_frame`. */
  UNSPOOL_JIT_UNWIND_EH_FRAME = 3
} unspool_jit_unwind;

/* As a frame_size: the frame pointer is set up, and sp may be anywhere. */
#define UNSPOOL_JIT_FRAME_POINTER_IS_SET UINT32_MAX

/* The shape of the frame from `code_offset` up to the next step. Before the
 * first step, both sizes are 0. */
typedef struct unspool_jit_step {
  uint32_t code_offset;
  /* How far sp is below its value on entry. A multiple of 8, at most 131,056.
   */
  uint32_t frame_size;
  /* How far below sp's value on entry the caller's frame pointer is saved: 8 if
   * it was pushed first. A multiple of 8, at most 496 and `frame_size`. 0 says
   * that the register still holds it, so code that uses it as scratch must give
   * this.
   *
   * On AArch64, both are multiples of 16, and `frame_size` is at most 65,520.
   * x30 is saved just above x29, within 240 bytes of either end of the frame; 0
   * says that both are in their registers. This is needed with
   * UNSPOOL_JIT_FRAME_POINTER_IS_SET too, where 0 means 16. */
  uint32_t saved_fp_offset;
} unspool_jit_step;

/* Where the code from `code_offset` up to the next position came from. */
typedef struct unspool_jit_position {
  uint32_t code_offset;
  /* A line of `file`, or a bytecode index if there is no file. */
  uint32_t position;
} unspool_jit_position;

/* Zero it, then set `size`, `start`, `code_size` and what else applies. */
typedef struct unspool_jit_code {
  /* sizeof(unspool_jit_code). */
  size_t size;
  const void* start;
  size_t code_size;
  /* May be null. */
  const char* name;

  /* An unspool_jit_unwind. */
  uint32_t unwind;
  /* In rising order of code_offset. */
  const unspool_jit_step* steps;
  size_t step_count;
  /* CIEs and FDEs. A terminating zero is optional. */
  const void* eh_frame;
  size_t eh_frame_size;
  /* The address that pc-relative values in `eh_frame` assume it to have. 0 for
   * the address that it has. */
  uintptr_t eh_frame_address;

  /* Optional, in order of code_offset. */
  const unspool_jit_position* positions;
  size_t position_count;
  const char* file;
} unspool_jit_code;

/* Registers a range of code, which need not be written or mapped yet. */
UNSPOOL_API unspool_jit_status
unspool_jit_register(const unspool_jit_code* code, unspool_jit_handle* handle);

/* Once this returns, the code may be freed and its address reused. */
UNSPOOL_API unspool_jit_status
unspool_jit_unregister(unspool_jit_handle handle);

/* Makes `handle` stand for other code, which may overlap the old. A capture
 * sees the old code or the new. */
UNSPOOL_API unspool_jit_status
unspool_jit_replace(unspool_jit_handle handle, const unspool_jit_code* code);

/* Says that the code now starts at `new_start`. Its name, positions and unwind
 * rules move with it. */
UNSPOOL_API unspool_jit_status unspool_jit_move(unspool_jit_handle handle,
                                                const void* new_start);

/* Registers all the code of an ELF object, with the names of its symbols and
 * the rules of its .eh_frame or .debug_frame, if it has either. `object` holds
 * the bytes of the file, and its addresses say where the code is: sh_addr in a
 * relocatable object, whose relocations need not have been applied. */
UNSPOOL_API unspool_jit_status unspool_jit_register_object(
    const void* object, size_t object_size, unspool_jit_handle* handle);

/* What libunspool_register_frame calls, for programs that have their own
 * __register_frame. `frames` is a relocated .eh_frame that ends in a zero, or
 * one FDE in it. FDEs that give no usable rule are left out. `key` is any
 * address; several calls may share one, and one call undoes them all. */
UNSPOOL_API unspool_jit_status unspool_jit_register_frames(const void* key,
                                                           const void* frames);
UNSPOOL_API unspool_jit_status unspool_jit_unregister_frames(const void* key);

/* How generated code became known. Where several describe an address, the
 * lowest that has an answer gives it. */
typedef enum unspool_jit_source {
  UNSPOOL_JIT_SOURCE_REGISTERED = 0,
  UNSPOOL_JIT_SOURCE_REGISTER_FRAME = 1,
  UNSPOOL_JIT_SOURCE_GDB_INTERFACE = 2,
  UNSPOOL_JIT_SOURCE_JITDUMP = 3,
  UNSPOOL_JIT_SOURCE_PERF_MAP = 4
} unspool_jit_source;

typedef enum unspool_jit_position_kind {
  UNSPOOL_JIT_POSITION_NONE = 0,
  UNSPOOL_JIT_POSITION_LINE = 1,
  UNSPOOL_JIT_POSITION_BYTECODE_INDEX = 2
} unspool_jit_position_kind;

typedef struct unspool_jit_location {
  /* Set this to sizeof(unspool_jit_location) before the call. */
  size_t size;
  /* The function, or the whole range if there is no name. */
  uintptr_t start;
  size_t code_size;
  /* The lengths of the whole strings. If one is not below its buffer's
   * capacity, the stored string was cut short. */
  size_t name_length;
  size_t file_length;
  /* An unspool_jit_source. */
  uint32_t source;
  /* An unspool_jit_position_kind. */
  uint32_t position_kind;
  uint32_t position;
  /* The size of the ELF object that describes the code, or 0. */
  size_t object_size;
} unspool_jit_location;

/* Names the generated code at `pc`; pass pc - 1 for a return address. Stores
 * both strings with a terminating NUL. A buffer may be null if its capacity is
 * 0. Signal-safe. */
UNSPOOL_API unspool_jit_status
unspool_jit_locate(uintptr_t pc, unspool_jit_location* location, char* name,
                   size_t name_capacity, char* file, size_t file_capacity);

typedef struct unspool_jit_object {
  /* Set this to sizeof(unspool_jit_object) before the call. */
  size_t size;
  size_t object_size;
  /* How far the code has moved: the object knows it as pc - bias. */
  uintptr_t bias;
  /* Stays the same while the object does, and differs between objects that
   * exist together. One from the GDB interface may be used again later. */
  uint64_t id;
  /* An unspool_jit_source. */
  uint32_t source;
  uint32_t reserved;
} unspool_jit_object;

/* Finds the ELF object, registered or listed for GDB, that describes the code
 * at `pc`. Copies its bytes from `offset` on, as the JIT gave them, until they
 * end or `buffer` is full. `buffer` may be null if `capacity` is 0. To read an
 * object in pieces, check that `id` stays the same. Signal-safe. */
UNSPOOL_API unspool_jit_status
unspool_jit_read_object(uintptr_t pc, unspool_jit_object* object, size_t offset,
                        void* buffer, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif /* UNSPOOL_JIT_H_ */
