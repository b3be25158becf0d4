// Gathers the crash handler's report for another address space.
#ifndef UNSPOOL_CLI_STACK_STACK_REPORT_H_
#define UNSPOOL_CLI_STACK_STACK_REPORT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/symbolize/wire.h"
#include "crash/gather/report_builder.h"
#include "remote/mapped_modules.h"
#include "remote/remote_space.h"
#include "remote/thread_registers.h"

namespace unspool::cli {

using SymbolLookup = std::function<symbolize::Answer(const Request&)>;

class StackReport {
 public:
  // `space` must outlive this. With `explains`, each walk that ends early says
  // why every strategy declined.
  StackReport(remote::RemoteSpace& space, std::vector<remote::Mapping> mappings,
              size_t max_threads, bool explains);

  crash::ReportBuilder& builder() { return builder_; }
  crash::Report& report() { return builder_.report; }
  void Note(const std::string& sentence) {
    builder_.Note(builder_.arena.Keep(sentence));
  }

  // Lists a module. `source` is empty if nothing can be trusted to name its
  // code.
  void AddModule(const remote::MappedModule& module, const std::string& path,
                 std::optional<symbolize::ModuleSource> source);

  crash::Thread& AddThread(uint64_t id, std::string_view name,
                           crash::Thread::State state);
  void Walk(const remote::ThreadRegisters& registers, crash::Thread& thread);

  // Call it after the last walk, while the memory is still as it was then.
  void CopyGeneratedNames();

  // It reads no memory of the space.
  void NameFromSymbols(const SymbolLookup& find);

 private:
  struct Source {
    AddressRange mapping;
    std::optional<symbolize::ModuleSource> file;
  };

  struct JitObject {
    std::string bytes;
    uint64_t bias;
    std::vector<crash::Code*> codes = {};
  };

  void CopyObjectOf(crash::Code& code);
  void Name(const SymbolLookup& find, const symbolize::ModuleSource& source,
            uint64_t bias, std::span<crash::Code* const> codes);

  remote::RemoteSpace& space_;
  std::vector<remote::Mapping> mappings_;
  bool explains_;
  std::unique_ptr<char[]> memory_;
  crash::ReportBuilder builder_;
  std::span<unspool_frame> walk_room_;
  std::span<crash::Thread> thread_room_;
  std::span<crash::Module> module_room_;
  // One for each of the report's modules.
  std::vector<Source> sources_;
  // By their IDs.
  std::map<uint64_t, JitObject> objects_;
  size_t object_bytes_ = 0;
};

// The vDSO has no file, but is mapped whole.
symbolize::ModuleSource SourceOfVdso(const remote::MappedModule& vdso,
                                     MemoryReader memory);

// Less the " (deleted)" that the kernel may have added.
std::string PathOf(const remote::Mapping& mapping);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_STACK_STACK_REPORT_H_
