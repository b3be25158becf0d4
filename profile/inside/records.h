// What a sampler puts in the ring. Code is announced under a key before the
// first sample that is in it, and perhaps again later. Other code at the same
// address gets another key.
#ifndef UNSPOOL_PROFILE_INSIDE_RECORDS_H_
#define UNSPOOL_PROFILE_INSIDE_RECORDS_H_

#include <unspool/unspool.h>

#include <cstdint>

#include "analysis/disassembly.h"

namespace unspool::profile {

enum class RecordType : uint32_t {
  kPadding = 1,
  kModule,
  kGeneratedCode,
  kObject,
  kSample,
  kThread,
  kModuleFile,
  kPerfMap,
  kAllocation,
  kBlockMove
};

inline constexpr int kMaxFrames = 1024;

// Then the path.
struct ModuleRecord {
  uint64_t key;
  uint64_t load_address;
  // Of the segment of code.
  uint64_t start, end, file_offset;
  uint64_t build_id_size;
  uint8_t build_id[UNSPOOL_MAX_BUILD_ID_SIZE];
  // Whether the path may lead to another file, with no build ID to show it.
  uint64_t is_unsure;
};

// Comes before the ModuleRecord of a module with no build ID, if its file is
// known. Older samplers write none.
struct ModuleFileRecord {
  uint64_t key;
  // As StampOf gives it.
  uint64_t stamp;
};

// The perf map as it was when the ring was opened. Comes before the first frame
// that has no key. Older samplers write none.
struct PerfMapRecord {
  // In the process's own PID namespace.
  uint64_t process_id;
  // These are 0 if there was no map.
  uint64_t inode;
  uint64_t size;
  int64_t modified_ns;
};

// Then the name, and the file.
struct GeneratedCodeRecord {
  uint64_t key;
  // 0 if no object describes it.
  uint64_t object_key;
  uint64_t object_bias;
  uint64_t name_size;
};

// Then its bytes.
struct ObjectRecord {
  uint64_t key;
};

struct FrameRecord {
  // Inside the call, for a return address.
  uint64_t address;
  // 0 for code that nobody has announced.
  uint64_t key;
  // As unspool_jit_location has them.
  uint32_t position;
  uint32_t position_kind;
};

// Then a MachineRecord if the event touches memory, and the frames. If a frame
// has no key, all but older samplers add a word: the time, by CLOCK_MONOTONIC.
struct SampleRecord {
  uint64_t weight;
  // How much of the perf map had been written, if a frame has no key.
  uint64_t perf_map_size;
  // What the handler took for the thread's sample before this one, or 0.
  uint64_t previous_cost_ns;
  uint32_t thread_id;
  // An unspool_end.
  uint16_t end;
  uint16_t has_guess;
  char thread_name[16];
  // Where the file would not have it, or the event touches memory.
  char instruction[cfi::kMaxInstructionSize];
  uint8_t instruction_size;
};

struct MachineRecord {
  // By DWARF number.
  uint64_t registers[cpu::kRegisterCount];
  uint64_t thread_pointer;
  // What the kernel says that the event touched, or 0.
  uint64_t kernel_address;
};

// Written after the allocator has given the block. A sample follows, unless an
// earlier record had this stack ID. Later ones with the ID mean that sample's
// stack.
struct AllocationRecord {
  uint64_t address;
  uint64_t size;
  // 0 stands for no other allocation.
  uint64_t stack_id;
};

// Written before the allocator gets a block back, and so before another thread
// can be given its address. It may be of a block that has no record.
struct BlockMoveRecord {
  uint64_t from;
  // 0 if it is freed. During a realloc, which may fail, a block goes by a
  // number that is no address of the heap.
  uint64_t to;
};

enum ThreadState : uint32_t {
  kSampled,
  // No event or timer could be had.
  kNoTrigger,
  // It was never seen on its own stack, so it could not be signalled safely.
  kOnFiber,
  // Its alternate stack cannot be shared.
  kOwnSignalStack,
  // The program changed the action of the sampling signal.
  kHandlerTaken,
  // The program installed a seccomp filter that sampling would not survive.
  kInSandbox
};

// Written whenever a thread's state changes, so that the collector can say why
// a thread has no samples. Older samplers write none.
struct ThreadRecord {
  // In the process's own PID namespace.
  uint32_t thread_id;
  // A ThreadState.
  uint32_t state;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_RECORDS_H_
