/* unspool: the true call stack, from any instruction, in any context.
 *
 * "Signal-safe" below means that the call may be made from any thread, signal
 * handler or allocator, also as the first call into the library. It does not
 * allocate, lock, fault or change errno, and needs under 4 KiB of stack
 * (6 KiB on AArch64).
 *
 * Enumerations may gain values in later releases. A struct that starts with
 * `size` may gain fields at its end. Zero such a struct first: an older
 * library neither reads nor writes fields that it does not know. The others
 * never change, except unspool_symbol, which only the library makes.
 */
#ifndef UNSPOOL_UNSPOOL_H_
#define UNSPOOL_UNSPOOL_H_

#include <stddef.h>
#include <stdint.h>

/* Of these headers. */
#define UNSPOOL_VERSION "0.1.0"
/* The same for #if: major * 10000 + minor * 100 + patch. */
#define UNSPOOL_VERSION_NUMBER 100

/* noplt: a first call from a signal handler must not run the lazy binder,
 * which takes several KiB of stack. Where the compiler lacks the attribute,
 * build with -fno-plt or link with -z now. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define UNSPOOL_API __attribute__((visibility("default"), noplt))
#endif
#endif
#ifndef UNSPOOL_API
#define UNSPOOL_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Stores the return addresses of the calling thread, innermost first, and
 * returns how many it stored, at most `max`. The result is that of
 * backtrace(3): pcs[0] lies in the caller. As with every capture, all `max`
 * places may be written to. Signal-safe. */
UNSPOOL_API int unspool_backtrace(void** pcs, int max);

/* The same, starting from a ucontext_t, such as the third argument of an
 * SA_SIGINFO handler. pcs[0] is the interrupted pc, or the return address of
 * the getcontext or swapcontext that saved it. Signal-safe. */
UNSPOOL_API int unspool_backtrace_context(const void* ucontext, void** pcs,
                                          int max);

/* Builds tables for the modules that are loaded now, and frees those of
 * modules that are gone. It buys speed only: traces are as right without it.
 * A library that can be closed gets a table only if it has a build ID. Returns
 * 0, or an errno value (such as ENOMEM) if some table could not be built.
 * Thread-safe and may be repeated; not signal-safe. */
UNSPOOL_API int unspool_prepare(void);

/* How a frame was found, starting from the frame before it in the trace. */
typedef enum unspool_method {
  /* The first frame: its registers were given. */
  UNSPOOL_METHOD_REGISTERS = 0,
  /* Through a frame pointer that the code is known to keep there. */
  UNSPOOL_METHOD_FRAME_POINTER = 1,
  /* By a compact rule from the merged table or its cache, or by Go's table. */
  UNSPOOL_METHOD_TABLE = 2,
  /* By interpreting DWARF call frame information on the spot. */
  UNSPOOL_METHOD_CFI = 3,
  /* From the registers that the kernel saved to deliver a signal. */
  UNSPOOL_METHOD_SIGNAL_FRAME = 4,
  /* As the caller of an address that holds no code, such as null. */
  UNSPOOL_METHOD_FAILED_CALL = 5,
  /* By following the instructions of code that has no CFI. */
  UNSPOOL_METHOD_ANALYSIS = 6,
  /* By a guess that passed its checks. It may have skipped a frame. */
  UNSPOOL_METHOD_GUESS = 7,
  /* By the known layout of a frame of HotSpot, V8, LuaJIT or Go. */
  UNSPOOL_METHOD_RUNTIME = 8,
  /* From a stack ID, which does not keep the method. */
  UNSPOOL_METHOD_STORED = 9,
  /* The same, but its code has since been unloaded. It gets no name. */
  UNSPOOL_METHOD_UNLOADED = 10
} unspool_method;

/* Why a walk ended. The comments say what unspool_result.address holds. */
typedef enum unspool_end {
  /* The trace is complete. 0. */
  UNSPOOL_END_ROOT = 0,
  /* There are more frames than `max`. 0. */
  UNSPOOL_END_BUFFER_FULL = 1,
  /* Nothing says how to leave the last frame. Its pc. */
  UNSPOOL_END_NO_RULE = 2,
  /* Memory that the walk needs cannot be read. The unreadable address. */
  UNSPOOL_END_UNREADABLE_MEMORY = 3,
  /* The CFI of the last frame is malformed or over a limit. Its pc. */
  UNSPOOL_END_BAD_CFI = 4,
  /* The next return address does not point to code. That value. */
  UNSPOOL_END_BAD_RETURN_ADDRESS = 5,
  /* The next return address is 0. Some fiber libraries mark their root this
   * way, but a wiped stack looks the same. 0. */
  UNSPOOL_END_ZERO_RETURN_ADDRESS = 6,
  /* The next frame would not lie further out on the stack. Its sp. */
  UNSPOOL_END_NO_PROGRESS = 7,
  /* The last frame's rule needs a register whose value is lost. Its pc. */
  UNSPOOL_END_UNKNOWN_REGISTER = 8,
  /* A null pointer, a negative count or an unknown option was passed. 0. */
  UNSPOOL_END_INVALID_ARGUMENT = 9,
  /* Another tool has a return probe on the last frame's function, and only the
   * kernel has the true return address. Its trampoline's address. */
  UNSPOOL_END_RETURN_PROBE = 10
} unspool_end;

typedef struct unspool_frame {
  uintptr_t pc;
  /* The stack pointer that the frame has when it executes `pc`. */
  uintptr_t sp;
  /* An unspool_method. */
  uint32_t method;
  /* 1 if `pc` follows a call: look up pc - 1 to name the call itself.
   * 0 if `pc` is the instruction that was interrupted. */
  uint32_t is_return_address;
} unspool_frame;

typedef struct unspool_result {
  /* How many frames were stored. */
  int count;
  /* An unspool_end. */
  uint32_t end;
  /* Depends on `end`; see there. */
  uintptr_t address;
} unspool_result;

/* The registers of a thread of execution that is not running, such as a parked
 * fiber. Zero the struct, then fill in what is known. */
typedef struct unspool_registers {
  uintptr_t pc;
  uintptr_t sp;
  /* The frame pointer register, whether or not it is used as one. 0 if it is
   * unknown. */
  uintptr_t fp;
  /* 1 if `pc` follows a call, as it does where a fiber switch saved it. */
  uint32_t is_return_address;
  /* Bit n says that other[n] holds the register with DWARF number n. Few rules
   * need any of these. */
  uint32_t other_known;
  uintptr_t other[32];
} unspool_registers;

/* Options of the detailed captures, to be combined with |. With both, a walk
 * ends at code that neither CFI nor a JIT describes. */
/* No frame is found by UNSPOOL_METHOD_ANALYSIS or UNSPOOL_METHOD_RUNTIME. */
#define UNSPOOL_NO_ANALYSIS 0x1u
/* No frame is found by UNSPOOL_METHOD_GUESS. */
#define UNSPOOL_NO_GUESS 0x2u

/* Detailed captures. Each leaves out the `skip` innermost frames, stores up to
 * `max` of the rest, and says why it stopped. All three are signal-safe. */

/* Starts in the caller, as unspool_backtrace does. */
UNSPOOL_API unspool_result unspool_capture(unspool_frame* frames, int max,
                                           int skip, unsigned options);

/* Starts at the pc of a ucontext_t. */
UNSPOOL_API unspool_result unspool_capture_context(const void* ucontext,
                                                   unspool_frame* frames,
                                                   int max, int skip,
                                                   unsigned options);

/* Starts at registers->pc. The registers may hold anything. */
UNSPOOL_API unspool_result unspool_capture_registers(
    const unspool_registers* registers, unspool_frame* frames, int max,
    int skip, unsigned options);

/* Stands for a stack for the rest of the process's life, and in its forks. IDs
 * are small: they count up from 1, with gaps. */
typedef uint32_t unspool_stack_id;

/* The ID of the stack that unspool_backtrace would give here, or of its
 * innermost 1,024 frames. Stacks get the same ID if they have the same return
 * addresses in the same modules, on any thread. Returns 0 for a new stack once
 * the store is full, or if it cannot be mapped. Signal-safe; needs 8 KiB of
 * stack. */
UNSPOOL_API unspool_stack_id unspool_current_stack(void);

/* Stores up to `max` of that stack's return addresses, innermost first, and
 * returns how many it has, which is 0 for an ID that was never given. Unless
 * `module_ids` is null, it gets each frame's unspool_module::id as it was at
 * the capture, or 0 outside modules. That tells a library which has been closed
 * from one that now lies in its place. Signal-safe. */
UNSPOOL_API int unspool_stack_frames(unspool_stack_id id, void** pcs,
                                     uint64_t* module_ids, int max);

/* The same stack as a detailed capture, for unspool_format_trace. Each sp and
 * the result's address are 0. A frame whose library or generated code has gone,
 * or has been replaced, has UNSPOOL_METHOD_UNLOADED. Signal-safe; makes system
 * calls. */
UNSPOOL_API unspool_result unspool_stack_trace(unspool_stack_id id,
                                               unspool_frame* frames, int max);

/* Where a C++ exception was first thrown, given the address of the whole thrown
 * object. It is 0 unless the process has libunspool_exceptions, or is under
 * `unspool run`. Signal-safe. */
UNSPOOL_API unspool_stack_id unspool_throw_site(const void* thrown_object);

/* A walk that is taken one frame at a time. It holds no resource, and may be
 * copied by assignment. It can be used only while the frame that it started in
 * has not returned. All calls on it are signal-safe. */
typedef struct unspool_cursor {
  /* The frame that it is at. */
  unspool_frame frame;
  /* Once a step has failed, why: as in unspool_result. */
  uintptr_t end_address;
  uint32_t end;
  uint32_t reserved;
  uint64_t opaque[96];
} unspool_cursor;

/* These start where the three detailed captures do, with the same options. Each
 * returns 0, or EINVAL for a null pointer or an unknown option. */
UNSPOOL_API int unspool_cursor_init(unspool_cursor* cursor, unsigned options);
UNSPOOL_API int unspool_cursor_init_context(unspool_cursor* cursor,
                                            const void* ucontext,
                                            unsigned options);
UNSPOOL_API int unspool_cursor_init_registers(
    unspool_cursor* cursor, const unspool_registers* registers,
    unsigned options);

/* Moves to the caller and returns 1. Or else it sets `end`, stays at its frame
 * and returns 0. */
UNSPOOL_API int unspool_cursor_step(unspool_cursor* cursor);

/* Stores what the register with this DWARF number holds in the cursor's frame,
 * and returns 1. Returns 0 if that is unknown, as it is for all but the pc, sp
 * and the callee-saved registers. Steps follow only the first two and the frame
 * pointer, so any other costs an interpretation of the CFI for each step since
 * it was last asked for. */
UNSPOOL_API int unspool_cursor_register(unspool_cursor* cursor, unsigned number,
                                        uintptr_t* value);

/* A few words for an unspool_end or an unspool_method; "unknown" for any other
 * value. The strings are static. Signal-safe. */
UNSPOOL_API const char* unspool_end_name(uint32_t end);
UNSPOOL_API const char* unspool_method_name(uint32_t method);

#define UNSPOOL_MAX_BUILD_ID_SIZE 64

typedef struct unspool_location {
  /* Set this to sizeof(unspool_location) before the call. */
  size_t size;
  /* The address as the module's ELF file numbers it, which is what addr2line
   * takes. The module's load bias is pc - offset. */
  uintptr_t offset;
  /* The length of the whole path. If it is not below `path_capacity`, the
   * stored path was cut short. */
  size_t path_length;
  /* 0 if the module has no build ID. */
  size_t build_id_size;
  uint8_t build_id[UNSPOOL_MAX_BUILD_ID_SIZE];
} unspool_location;

/* Finds the loaded module that holds `pc`, fills in `location`, and stores the
 * module's path with a terminating NUL ("[vdso]" for the vDSO). `path` may be
 * null if `path_capacity` is 0. Returns 0, ENOENT if no module holds `pc`, or
 * EINVAL. Signal-safe; makes system calls. */
UNSPOOL_API int unspool_locate(uintptr_t pc, unspool_location* location,
                               char* path, size_t path_capacity);

/* One load of one module. */
typedef struct unspool_module {
  /* Set this to sizeof(unspool_module) before the call. */
  size_t size;
  /* All that it has mapped, and where its ELF header is. */
  uintptr_t start;
  uintptr_t end;
  uintptr_t header;
  /* Differs for another module that is later loaded in its place. Two builds
   * at one path share it if they are of one size and no build ID tells them
   * apart. */
  uint64_t id;
  /* 1 if it can never be unloaded. */
  uint32_t is_permanent;
  uint32_t reserved;
} unspool_module;

/* Tells which module holds a frame, so that a sampler need call unspool_locate
 * only once for each. The frame must still be on the calling thread's stack,
 * unless its method is UNSPOOL_METHOD_GUESS, which may cost system calls.
 * Returns 0, ENOENT or EINVAL. Signal-safe; a module that is known costs no
 * system call. */
UNSPOOL_API int unspool_identify(const unspool_frame* frame,
                                 unspool_module* module);

#ifdef __cplusplus
}
#endif

#endif /* UNSPOOL_UNSPOOL_H_ */
