#include <unspool/unspool.h>

#include <memory>
#include <vector>

#include "cli/command.h"
#include "cli/record/commands.h"
#include "cli/report/command.h"
#include "cli/run.h"
#include "cli/stack/command.h"
#include "cli/symbolize/commands.h"
#include "symbolize/dwarf/debug_info.h"
#include "symbolize/names/llvm_demangler.h"

#ifdef __x86_64__
#include "cli/inspect/commands.h"
#endif

int main(int argc, char** argv) {
  std::vector<std::unique_ptr<unspool::cli::Command>> commands;
  commands.push_back(unspool::cli::MakeRunCommand());
  commands.push_back(unspool::cli::MakeStackCommand());
  commands.push_back(unspool::cli::MakeSymbolizeCommand());
  commands.push_back(unspool::cli::MakeRecordCommand());
  commands.push_back(unspool::cli::MakeReportCommand());
#ifdef __x86_64__
  commands.push_back(unspool::cli::MakeInspectCommand());
  commands.push_back(unspool::cli::MakeCheckCommand());
#endif
  commands.push_back(unspool::cli::MakeProfileHelperCommand());
  commands.push_back(unspool::cli::MakeCrashHelperCommand());
  const std::string version =
      "unspool " UNSPOOL_VERSION ", with libdwarf " +
      unspool::symbolize::dwarf::LibdwarfVersion() +
      (unspool::symbolize::HasLlvmDemangler() ? ""
                                              : ", without LLVM's demangler");
  return unspool::cli::Dispatch(commands, version,
                                {argv + (argc > 0), argv + argc});
}
