#include "profile/outside/replay.h"

#include <algorithm>
#include <utility>

#include "base/text/short_name.h"
#include "remote/proc/proc_folder.h"

namespace unspool::profile {

std::vector<PerfRecord> DescribeRunning(pid_t process) {
  const remote::ProcFolder folder(process);
  const auto id = static_cast<uint32_t>(process);
  std::vector<PerfRecord> records;
  for (const pid_t thread : folder.Threads()) {
    if (const auto stat = folder.OfThread(thread).Stat();
        stat && stat->state != 'Z')
      records.push_back(
          {0, id, static_cast<uint32_t>(thread), PerfRecord::Name{stat->name}});
  }
  const remote::ProcFolder live = folder.OfLiveThread();
  const std::string program = live.ReadLink("exe");
  std::vector<remote::Mapping> mappings = live.Mappings();
  std::stable_partition(
      mappings.begin(), mappings.end(),
      [&](const remote::Mapping& each) { return each.path == program; });
  for (const remote::Mapping& mapping : mappings) {
    if (mapping.is_executable)
      records.push_back({0, id, id, PerfRecord::Map{mapping}});
  }
  return records;
}

Replay::Process& Replay::ProcessOf(const PerfRecord& record) {
  const auto id = static_cast<pid_t>(record.process);
  auto found = processes_.find(id);
  if (found == processes_.end())
    found = processes_.emplace(id, Process{ProcessImage(id, !options_.saved)})
                .first;
  return found->second;
}

uid_t Replay::OwnerOf(pid_t id) const {
  if (options_.saved)
    return options_.saved->owner != 0 ? options_.saved->owner
                                      : jitreg::kAnyOwner;
  return remote::ProcFolder(id).Status().Number("Uid").value_or(0);
}

Builder& Replay::BuilderOf(pid_t id, Process& process) {
  if (process.builder == nullptr) process.builder = &sink_.builder_of(id);
  if (!std::exchange(process.is_introduced, true) && options_.roots_at_programs)
    process.builder->SetRoot(std::string(BaseName(process.image.program())));
  return *process.builder;
}

void Replay::OnFork(const PerfRecord& record, const PerfRecord::Fork& fork) {
  const auto id = static_cast<pid_t>(record.process);
  const auto parent = processes_.find(static_cast<pid_t>(fork.parent_process));
  std::string name;
  if (parent != processes_.end()) {
    if (const auto thread = parent->second.threads.find(fork.parent_thread);
        thread != parent->second.threads.end())
      name = thread->second.name;
  }
  if (fork.parent_process != record.process && fork.copies_mappings) {
    // The end of an earlier one with this ID was lost.
    if (processes_.erase(id) != 0) sink_.on_end(id);
    if (parent != processes_.end())
      processes_.emplace(id, Process{parent->second.image.Fork(id)});
    sink_.on_program(id, ProcessOf(record).image.program());
  }
  ProcessOf(record).threads.try_emplace(record.thread, Thread{name});
}

void Replay::OnName(const PerfRecord& record, const PerfRecord::Name& name) {
  Process& process = ProcessOf(record);
  if (name.is_exec) {
    Builder* const builder = process.builder;
    process = {.image = ProcessImage(static_cast<pid_t>(record.process),
                                     !options_.saved),
               .builder = builder};
    if (builder != nullptr) {
      builder->EndImage();
      builder->BeginImage();
    }
  }
  process.threads[record.thread].name = name.name;
}

void Replay::OnMap(pid_t id, Process& process, const PerfRecord::Map& map) {
  const remote::Mapping& mapping = map.mapping;
  if (JitdumpLog::IsNameOfOne(mapping.path)) {
    auto log = std::make_unique<JitdumpLog>();
    const std::string root =
        options_.saved ? "" : remote::ProcFolder(id).PathOf("root");
    if (process.image.jitdump() == nullptr &&
        (log->Open(root + mapping.path, OwnerOf(id)).ok() ||
         log->Open(mapping.path, OwnerOf(id)).ok()))
      process.image.SetJitdump(std::move(log));
    return;
  }
  if (!mapping.is_executable || mapping.path.starts_with("[stack") ||
      mapping.path == "[vsyscall]")
    return;
  const bool had_program = !process.image.program().empty();
  if (const auto& saved = options_.saved) {
    const auto listed = saved->build_ids->find(mapping.path);
    process.image.Map(
        mapping, files_.OfRecording(
                     mapping,
                     !map.build_id.empty() || listed == saved->build_ids->end()
                         ? map.build_id
                         : listed->second,
                     saved->folders, saved->end));
  } else {
    process.image.Map(mapping, files_.OfProcess(id, mapping));
  }
  if (had_program) return;
  process.is_introduced = false;
  sink_.on_program(id, process.image.program());
}

void Replay::OnExit(const PerfRecord& record) {
  const auto id = static_cast<pid_t>(record.process);
  const auto found = processes_.find(id);
  if (found == processes_.end()) return;
  if (const auto ended = found->second.threads.extract(record.thread);
      ended && !ended.mapped().has_sample && record.time >= options_.begin_time)
    ++short_threads_;
  if (!found->second.threads.empty()) return;
  processes_.erase(found);
  sink_.on_end(id);
}

const KernelSymbols* Replay::SymbolsOfKernel(CodeTable& code) {
  if (!kernel_symbols_) {
    const KernelSymbols& symbols = kernel_symbols_.emplace();
    if (symbols.empty()) {
      kernel_problem_ =
          "The kernel's frames have no names, since /proc/kallsyms hides their "
          "addresses. That needs kernel.kptr_restrict at 0, or root.";
    } else if (options_.saved) {
      const auto id = options_.saved->build_ids->find(std::string(kKernelPath));
      const std::string anchor = kernel_text_.path.substr(
          std::min(kKernelPath.size(), kernel_text_.path.size()));
      if (kernel_text_.offset == 0 ||
          symbols.AddressOf(anchor) != kernel_text_.offset ||
          (id != options_.saved->build_ids->end() &&
           !id->second.starts_with(KernelSymbols::BuildId())))
        kernel_problem_ =
            "The kernel's frames have no names, since they were recorded on "
            "another kernel or before a reboot.";
    }
  }
  if (kernel_problem_.empty()) return &*kernel_symbols_;
  code.Note(kernel_problem_);
  return nullptr;
}

StackDescriber Replay::DescriberFor(const PerfRecord& record, bool needs_space,
                                    DescribedStack& stack) {
  Process& process = ProcessOf(record);
  if (JitdumpLog* const log = process.image.jitdump())
    epoch_ +=
        log->ReadUntil(!options_.saved || options_.saved->has_monotonic_clock
                           ? record.time
                           : UINT64_MAX)
            ? 1
            : 0;
  stack = {};
  return {process.image,
          needs_space
              ? &process.image.Space(static_cast<pid_t>(record.thread), epoch_)
              : nullptr,
          record.time,
          BuilderOf(static_cast<pid_t>(record.process), process).code(), stack};
}

SampleRecord Replay::Summarise(const PerfRecord& record,
                               const DescribedStack& stack, uint64_t weight) {
  const auto id = static_cast<pid_t>(record.process);
  Process& process = ProcessOf(record);
  SampleRecord sample = {};
  sample.weight = weight;
  sample.thread_id = record.thread;
  sample.has_guess = stack.has_guess;
  process.threads[record.thread].name.copy(sample.thread_name,
                                           sizeof sample.thread_name);
  if (!stack.has_unknown_code) return sample;

  CodeTable& code = BuilderOf(id, process).code();
  if (!std::exchange(process.has_perf_map, true)) {
    code.perf_map().Accept(OwnerOf(id), !options_.saved);
    if (!options_.saved)
      code.perf_map().Locate(
          {remote::ProcFolder(id).Status().Number("NSpid").value_or(id), 0, 0,
           INT64_MAX});
  }
  if (process.perf_map_size.second != epoch_)
    process.perf_map_size = {code.perf_map().Size(), epoch_};
  sample.perf_map_size = process.perf_map_size.first;
  if (process.image.is_memory_forbidden())
    code.Note(
        "Generated code was walked by its frame pointers alone, since the "
        "process's memory cannot be read. That needs kernel.yama.ptrace_scope "
        "at 0, or CAP_SYS_PTRACE.");
  return sample;
}

void Replay::OnSample(const PerfRecord& record,
                      const PerfRecord::Sample& sample) {
  Process& process = ProcessOf(record);
  Builder& builder = BuilderOf(static_cast<pid_t>(record.process), process);
  DescribedStack stack;
  StackDescriber describer =
      DescriberFor(record, sample.snapshot.has_value(), stack);
  if (!sample.kernel_chain.empty())
    describer.AddKernelChain(sample.kernel_chain,
                             SymbolsOfKernel(builder.code()));
  // During exec, the registers are still those of the program before.
  const bool is_between_programs =
      sample.snapshot && !sample.kernel_chain.empty() &&
      process.image.RegionAt(sample.snapshot->registers.pc()) == nullptr;
  if (is_between_programs) {
    stack.cut_off = "no user stack";
  } else if (sample.snapshot) {
    describer.AddSnapshot(*sample.snapshot);
  } else {
    describer.AddUserChain(sample.user_chain);
    if (sample.lacks_user_stack && !process.image.program().empty())
      stack.cut_off = "no user stack";
  }
  SampleRecord summary = Summarise(record, stack, sample.weight);
  std::optional<MachineRecord> machine;
  // A module's file has its instructions.
  const bool needs_instruction =
      options_.touches_memory ||
      (!stack.frames.empty() && stack.frames[0].key == 0);
  if (needs_instruction && sample.snapshot && sample.kernel_chain.empty() &&
      process.image.Space(static_cast<pid_t>(record.thread), epoch_)
          .Read(sample.snapshot->registers.pc(), summary.instruction,
                sizeof summary.instruction)) {
    summary.instruction_size = sizeof summary.instruction;
    // Without the thread pointer, only the kernel's word shows that an address
    // is right.
    if (options_.touches_memory && sample.data_address != 0) {
      machine = {{}, 0, sample.data_address};
      for (uint8_t number = 0; number < cpu::kRegisterCount; ++number)
        machine->registers[number] = sample.snapshot->registers.Get(number);
    }
  }
  builder.AddSample(
      summary, machine, stack.frames,
      {stack.cut_off, options_.tells_running_from_waiting ? "[running]" : ""});
  process.threads[record.thread].has_sample = true;
  if (options_.tells_running_from_waiting)
    process.threads[record.thread].last_run = std::move(stack);
}

void Replay::OnWaited(const PerfRecord& record,
                      const PerfRecord::Waited& waited) {
  using Waited = PerfRecord::Waited;
  Process& process = ProcessOf(record);
  const Thread& thread = process.threads[record.thread];
  DescribedStack stack = waited.kind == Waited::kAsSeen   ? thread.last_wait
                         : waited.kind == Waited::kForCpu ? thread.last_run
                                                          : DescribedStack();
  if (stack.frames.empty()) stack.cut_off = "not seen";
  BuilderOf(static_cast<pid_t>(record.process), process)
      .AddSample(
          Summarise(record, stack, waited.nanoseconds), std::nullopt,
          stack.frames,
          {stack.cut_off, waited.kind == Waited::kForCpu ? "[waiting for a CPU]"
                                                         : "[waiting]"});
}

void Replay::Add(const PerfRecord& record) {
  if (const auto* const sample =
          std::get_if<PerfRecord::Sample>(&record.body)) {
    if (record.time >= options_.begin_time) OnSample(record, *sample);
  } else if (const auto* const map =
                 std::get_if<PerfRecord::Map>(&record.body)) {
    if (map->mapping.path.starts_with(kKernelPath)) kernel_text_ = map->mapping;
    if (!map->is_in_kernel)
      OnMap(static_cast<pid_t>(record.process), ProcessOf(record), *map);
  } else if (const auto* const name =
                 std::get_if<PerfRecord::Name>(&record.body)) {
    OnName(record, *name);
  } else if (const auto* const fork =
                 std::get_if<PerfRecord::Fork>(&record.body)) {
    OnFork(record, *fork);
  } else if (std::holds_alternative<PerfRecord::Exit>(record.body)) {
    OnExit(record);
  } else if (const auto* const seen =
                 std::get_if<PerfRecord::WaitSeen>(&record.body)) {
    DescriberFor(record, true,
                 ProcessOf(record).threads[record.thread].last_wait)
        .AddSnapshot(seen->snapshot);
  } else if (const auto* const waited =
                 std::get_if<PerfRecord::Waited>(&record.body)) {
    OnWaited(record, *waited);
  } else if (std::holds_alternative<PerfRecord::Loss>(record.body) &&
             !options_.saved &&
             std::exchange(epoch_of_loss_, epoch_) != epoch_) {
    // Mappings may have been among what was lost.
    for (auto& [id, process] : processes_) {
      for (const PerfRecord& present : DescribeRunning(id)) {
        if (const auto* const mapped =
                std::get_if<PerfRecord::Map>(&present.body))
          OnMap(id, process, *mapped);
      }
    }
  }
}

}  // namespace unspool::profile
