#include "crash/context/hooks.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "base/sync/writer_lock.h"
#include "crash/format/report_json.h"
#include "crash/format/report_text.h"
#include "crash/gather/fold.h"

namespace unspool::crash {
namespace {

constexpr size_t kMaxFibers = 4096;

// The count chooses the one in use, so a writer that stops halfway spoils
// nothing.
constinit unspool_crash_hooks hook_versions[2] = {};
std::atomic<uint32_t> hook_changes = 0;

unspool_crash_hooks CurrentHooks() {
  constexpr int kMaxAttempts = 100;
  for (int i = 0; i < kMaxAttempts; ++i) {
    // A seqlock: both pair with the increment in unspool_crash_set_hooks.
    const uint32_t changes = hook_changes.load(std::memory_order_acquire);
    const unspool_crash_hooks hooks = hook_versions[changes % 2];
    std::atomic_thread_fence(std::memory_order_acquire);
    if (hook_changes.load(std::memory_order_relaxed) == changes) return hooks;
  }
  return {};
}

struct FiberList {
  ReportBuilder& builder;
  std::span<unspool_frame> scratch;
  std::span<Thread> room;
  bool is_full = false;
};

void AddFiber(void* report, uint64_t id, const char* name,
              const unspool_frame* frames, unspool_result result) {
  constexpr size_t kMaxFiberNameSize = 256;
  auto& [builder, scratch, room, is_full] = *static_cast<FiberList*>(report);
  if (builder.report.fibers.size() >= room.size()) {
    if (!std::exchange(is_full, true))
      builder.Note("There are more fibers than a report can list.");
    return;
  }
  if (frames == nullptr || result.count < 0)
    result = {0, UNSPOOL_END_INVALID_ARGUMENT, 0};
  if (std::cmp_greater(result.count, scratch.size()))
    result = {static_cast<int>(scratch.size()), UNSPOOL_END_BUFFER_FULL, 0};
  std::copy_n(frames, result.count, scratch.begin());
  const std::string_view whole_name = name != nullptr ? name : "";
  Thread fiber = {
      id,
      builder.arena.Keep(
          {whole_name.data(), std::min(whole_name.size(), kMaxFiberNameSize)}),
      Thread::State::kAnswered};
  FoldInto(fiber, scratch, result, builder.arena);
  Append(builder.report.fibers, room, fiber);
}

// Null if there is no room.
template <typename Write>
const char* KeepWritten(Arena& arena, Write write) {
  size_t size = 1;
  TextWriter counter(
      [](void* total, std::string_view text) {
        *static_cast<size_t*>(total) += text.size();
      },
      &size);
  write(counter);
  counter.Flush();
  const std::span<char> storage = arena.Reserve<char>(size);
  if (storage.empty()) return nullptr;
  BoundedText text(storage);
  TextWriter out(&text);
  write(out);
  return storage.data();
}

}  // namespace

void ListFibers(ReportBuilder& builder, std::span<unspool_frame> scratch) {
  const unspool_crash_hooks hooks = CurrentHooks();
  if (hooks.list_fibers == nullptr) return;
  FiberList list = {builder, scratch,
                    builder.arena.Reserve<Thread>(kMaxFibers)};
  hooks.list_fibers(AddFiber, &list, hooks.user);
}

void PassReportOn(ReportBuilder& builder, bool is_full_text) {
  const unspool_crash_hooks hooks = CurrentHooks();
  if (hooks.on_report == nullptr) return;
  const char* const text = KeepWritten(builder.arena, [&](TextWriter& out) {
    WriteTextHead(out, builder.report, {.is_full = is_full_text});
    WriteTextBody(out, builder.report, {.is_full = is_full_text});
  });
  const char* const json = KeepWritten(
      builder.arena, [&](TextWriter& out) { WriteJson(out, builder.report); });
  hooks.on_report(text != nullptr ? text : "", json != nullptr ? json : "",
                  hooks.user);
}

}  // namespace unspool::crash

int unspool_crash_set_hooks(const unspool_crash_hooks* hooks) {
  using unspool::crash::hook_changes;
  if (hooks != nullptr && hooks->size < sizeof *hooks) return EINVAL;
  const unspool::WriterLock lock;
  std::atomic_thread_fence(std::memory_order_release);
  unspool::crash::hook_versions[(hook_changes + 1) % 2] =
      hooks != nullptr ? *hooks : unspool_crash_hooks{};
  ++hook_changes;
  return 0;
}
