// Unwinds what the kernel has kept of a stack, and announces its code to a
// profile's table.
#ifndef UNSPOOL_PROFILE_OUTSIDE_STACK_DESCRIBER_H_
#define UNSPOOL_PROFILE_OUTSIDE_STACK_DESCRIBER_H_

#include <unspool/unspool.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/collect/code_table.h"
#include "profile/outside/kernel_symbols.h"
#include "profile/outside/perf_record.h"
#include "profile/outside/process_image.h"

namespace unspool::profile {

struct DescribedStack {
  std::vector<FrameRecord> frames;
  // Why it lacks its root, or "".
  std::string cut_off = {};
  bool has_guess = false;
  // Then a perf map may name it.
  bool has_unknown_code = false;
};

// Each call adds callers to `stack`.
class StackDescriber {
 public:
  // `space` is that of the image. It may be null if no snapshot is to come.
  StackDescriber(ProcessImage& image, remote::RemoteSpace* space, uint64_t time,
                 CodeTable& code, DescribedStack& stack)
      : image_(image), space_(space), time_(time), code_(code), stack_(stack) {}

  // `symbols` is null if they are of another kernel.
  void AddKernelChain(std::span<const uint64_t> chain,
                      const KernelSymbols* symbols);
  void AddUserChain(std::span<const uint64_t> chain);
  void AddSnapshot(const Snapshot& snapshot);

 private:
  // Returns false for a frame in a file that is missing.
  bool AddFrame(uint64_t address);
  uint64_t AnnounceModule(const ProcessImage::Region& region);
  std::optional<FrameRecord> FindInJitdump(uint64_t address);
  std::optional<FrameRecord> FindInMemory(uint64_t address);
  void AnnounceGenerated(GeneratedCodeRecord record, const std::string& name,
                         const std::string& file);

  ProcessImage& image_;
  remote::RemoteSpace* space_;
  uint64_t time_;
  CodeTable& code_;
  DescribedStack& stack_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_STACK_DESCRIBER_H_
