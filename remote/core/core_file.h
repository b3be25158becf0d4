// An ELF core file, from the kernel or from gcore. It is read in place, and
// none of it is trusted.
#ifndef UNSPOOL_REMOTE_CORE_CORE_FILE_H_
#define UNSPOOL_REMOTE_CORE_CORE_FILE_H_

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/memory/byte_source.h"
#include "remote/mapping.h"
#include "remote/thread_registers.h"

namespace unspool::remote {

class CoreFile {
 public:
  static constexpr uint64_t kMaxSegments = 1 << 20;
  static constexpr uint64_t kMaxThreads = 1 << 16;
  static constexpr uint64_t kMaxFileNoteSize = 64 << 20;

  struct Thread {
    uint64_t id;
    ThreadRegisters registers;
  };

  // `file` must outlive the result. An error's message follows the file's name.
  static absl::StatusOr<CoreFile> Open(MemoryReader file, uint64_t size);

  // Not empty. The one that took the signal is first.
  const std::vector<Thread>& threads() const { return threads_; }
  // The signal that ended the process. Empty if it was only stopped, as by
  // gcore.
  const std::optional<siginfo_t>& fatal_signal() const { return fatal_signal_; }
  uint64_t process_id() const { return process_id_; }
  uint32_t user_id() const { return user_id_; }
  // Up to 15 bytes.
  const std::string& process_name() const { return process_name_; }
  // The program's entry point, or 0.
  uint64_t entry() const { return entry_; }
  // In order of address.
  const std::vector<Mapping>& mappings() const { return mappings_; }
  // The size that the file should have. It may have been cut short.
  uint64_t whole_size() const { return whole_size_; }

  // The process's memory, as far as the file holds it.
  bool Read(uint64_t address, void* out, size_t size) const;
  // Whether the process could read there, even if the file lacks the bytes.
  bool WasReadable(uint64_t address) const;

 private:
  struct Segment {
    AddressRange addresses;
    uint64_t offset;
    uint64_t stored_size;
    uint32_t flags;
  };

  explicit CoreFile(MemoryReader file) : file_(file) {}
  absl::Status ReadSegments(ByteSource& bytes);
  absl::Status ReadNotes(ByteSource& bytes, AddressRange notes,
                         uint64_t alignment);
  void ReadAuxiliaryVector(ByteSource& bytes, AddressRange vector);
  absl::Status ReadMappedFiles(ByteSource& bytes, AddressRange note);
  void MergeMappings();
  const Segment* SegmentAt(uint64_t address) const;

  MemoryReader file_;
  std::vector<Segment> segments_;
  std::vector<Thread> threads_;
  std::vector<Mapping> mappings_;
  std::optional<siginfo_t> fatal_signal_;
  uint64_t process_id_ = 0;
  uint32_t user_id_ = 0;
  std::string process_name_;
  uint64_t entry_ = 0;
  uint64_t vdso_ = 0;
  uint64_t whole_size_ = 0;
  bool has_read_files_ = false;
  uint64_t notes_left_ = 16 * kMaxThreads;
};

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_CORE_CORE_FILE_H_
