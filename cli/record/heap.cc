#include "cli/record/heap.h"

#include "absl/strings/str_cat.h"
#include "cli/dump_signal.h"
#include "interpose/preload/variables.h"
#include "profile/collect/heap_ledger.h"
#include "profile/heap/hook_table.h"
#include "profile/selection.h"
#include "symbolize/elf_file.h"

namespace unspool::cli {

void HeapOptions::AddTo(Usage& usage) {
  usage.options.insert(
      usage.options.end(),
      {{"--interval", "BYTES", &interval_,
        "For heap: the mean between samples (524288). 1 takes all."},
       {"--value", "NAME", &value_,
        "For heap: what the file shows by default (inuse_space)."},
       {"--dump-signal", "SIGNAL", &dump_signal_,
        "For heap: write a snapshot on this signal, such as USR2."}});
}

absl::StatusOr<Plan> HeapOptions::Complete(Plan plan,
                                           const SamplerWish& wish) const {
  constexpr int64_t kDefaultInterval = 512 << 10;
  const int64_t interval = interval_ != kUnset ? interval_ : kDefaultInterval;
  if (interval < 1 || interval > 1 << 30)
    return absl::InvalidArgumentError(
        "--interval takes from 1 to 1073741824 bytes");
  if (wish.has_kernel || wish.name == "outside")
    return absl::InvalidArgumentError(
        "-e heap cannot go with --kernel or --sampler outside");
  if (!wish.obstacle.empty())
    return absl::UnimplementedError(wish.obstacle +
                                    ", so its allocator cannot be seen. That "
                                    "needs a library to be preloaded");
  const absl::StatusOr<int> signal = ParseDumpSignal(dump_signal_);
  if (!signal.ok()) return signal.status();
  plan.snapshot_signal = *signal;
  plan.config.source = profile::kHeap;
  plan.sampler = "inside, in front of the allocator";
  plan.blank = profile::BlankHeapProfile(interval);
  if (absl::Status chosen =
          value_.empty() ? absl::OkStatus() : SelectValue(plan.blank, value_);
      !chosen.ok())
    return chosen;
  return plan;
}

void PrepareHeapLaunch(const Plan& plan, Launch& launch) {
  launch.first_library = profile::kHeapLibraryName;
  launch.variables.push_back(absl::StrCat(preload::kHeapVariable, "=",
                                          plan.blank.period, " ",
                                          plan.snapshot_signal));
}

std::vector<std::string> DescribeUnseenAllocators(const std::string& program,
                                                  bool is_hidden) {
  if (is_hidden)
    return {
        "The allocator cannot be seen, since it is linked into the program, is "
        "preloaded before ours, or is a sanitizer's."};
  const auto file = symbolize::ElfFile::Open(program);
  if (!file.ok()) return {};
  symbolize::Budget budget(size_t{1} << 30, [] { return false; });
  const symbolize::Bytes tables[] = {
      (*file)->LoadIfSound(".dynstr", {&budget, false}),
      (*file)->LoadIfSound(".strtab", {&budget, false})};
  std::vector<std::string> notes;
  const auto note = [&](std::initializer_list<const char*> names,
                        const char* effect) {
    for (const char* const name : names) {
      const std::string entry = '\0' + std::string(name) + '\0';
      if (std::ranges::any_of(tables, [&](const symbolize::Bytes& table) {
            return table.view().find(entry) != std::string_view::npos;
          }))
        return notes.push_back(
            absl::StrCat("'", program, "' has or calls ", name, ". ", effect));
    }
  };
  note({"je_malloc", "_rjem_malloc", "mallocx", "tc_malloc", "mi_malloc",
        "runtime.mallocgc"},
       "What that allocates by itself cannot be seen.");
  note({"dallocx", "sdallocx", "rallocx", "tc_free", "mi_free"},
       "A block from malloc that goes there looks like a leak.");
  return notes;
}

}  // namespace unspool::cli
