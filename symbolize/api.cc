// The calls of <unspool/symbolize.h>.
#include <pthread.h>
#include <unspool/symbolize.h>

#include <cerrno>
#include <cstring>
#include <deque>
#include <mutex>
#include <new>
#include <unspool/unspool.hpp>

#include "base/os/source_excerpt.h"
#include "base/text/library_code.h"
#include "base/text/stack_writer.h"
#include "base/trampolines.h"
#include "symbolize/live.h"
#include "symbolize/names/demangler.h"
#include "symbolize/shown_places.h"

struct unspool_symbolizer {
  explicit unspool_symbolizer(const unspool::symbolize::Options& options)
      : symbolizer(options) {}

  std::mutex mutex;
  unspool::symbolize::Symbolizer symbolizer;
};

namespace unspool::symbolize {
namespace {

// Never destroyed, so that it also serves while the process exits.
unspool_symbolizer& OwnSymbolizer() {
  static unspool_symbolizer* const own = [] {
    auto* made = new unspool_symbolizer({});
    const auto unlock = [] { OwnSymbolizer().mutex.unlock(); };
    pthread_atfork([] { OwnSymbolizer().mutex.lock(); }, unlock, unlock);
    return made;
  }();
  return *own;
}

// Returns use(Symbolizer&), or null if memory runs out.
template <typename Use>
auto With(unspool_symbolizer* given, Use use)
    -> decltype(use(given->symbolizer)) {
  try {
    unspool_symbolizer& chosen = given != nullptr ? *given : OwnSymbolizer();
    const std::lock_guard lock(chosen.mutex);
    return use(chosen.symbolizer);
  } catch (const std::bad_alloc&) {
    errno = ENOMEM;
    return nullptr;
  }
}

// The first symbol, and all that the chain points to.
struct Chain : unspool_symbol {
  const char* Keep(std::string_view text) {
    return strings.emplace_back(text).c_str();
  }

  std::deque<unspool_symbol> outer;
  std::deque<std::string> strings;
};

unspool_symbol* MakeChain(LiveAnswer answer) {
  if (answer.places.empty()) answer.places.emplace_back();
  auto chain = std::make_unique<Chain>();
  const char* module = chain->Keep(answer.module_path);
  const char* problem = chain->Keep(answer.problem.message());
  unspool_symbol* inner = nullptr;
  for (const Place& place : answer.places) {
    unspool_symbol* symbol =
        inner == nullptr ? chain.get() : &chain->outer.emplace_back();
    *symbol = {nullptr,
               chain->Keep(Demangled(place.function)),
               chain->Keep(place.function),
               chain->Keep(place.file),
               place.line,
               place.column,
               place.bytecode_index ? int64_t{*place.bytecode_index} : -1,
               module,
               answer.offset,
               answer.is_generated,
               problem};
    if (inner != nullptr) inner->inlined_into = symbol;
    inner = symbol;
  }
  return chain.release();
}

// PrintStack, Trace::Capture and StackTrace::Current, which are inlined into
// their callers.
bool IsOwnWrapper(const Place& place) {
  return place.function.starts_with("_ZN7unspool10PrintStack") ||
         place.function.starts_with("_ZN7unspool5TraceI") ||
         place.function.starts_with("_ZN7unspool10StackTrace7Current");
}

LiveAnswer FindFrame(Symbolizer& symbolizer, const unspool_frame& frame) {
  if (frame.method == UNSPOOL_METHOD_UNLOADED) return {};
  LiveAnswer answer = FindLive(symbolizer, LookupAddress(frame));
  if (answer.places.size() > 1 && IsOwnWrapper(answer.places[0]))
    answer.places.erase(answer.places.begin());
  return answer;
}

// What a FrameLine refers to.
struct NamedFrame {
  explicit NamedFrame(LiveAnswer found)
      : answer(std::move(found)), places(answer.places) {}

  LiveAnswer answer;
  ShownPlaces places;
};

char* FormatTrace(unspool_symbolizer* given, const unspool_frame* captured,
                  unspool_result result, bool colour) {
  return With(given, [&](Symbolizer& symbolizer) {
    std::vector<unspool_frame> frames(
        captured,
        captured + (captured != nullptr ? std::max(result.count, 0) : 0));
    MarkTrampolines(frames);
    std::string text;
    // So that the writer's destructor has nothing to append, and cannot throw.
    TextWriter out(&text);
    const TextStyle style = {colour, WantsFullText()};
    StackWriter stack(out, style);
    std::deque<NamedFrame> named;
    std::vector<char> excerpt(kExcerptRoom);
    int excerpts_left = style.is_full ? 0 : kExcerptsOfStack;
    for (size_t i = 0; i < frames.size(); ++i) {
      const auto& [answer, places] =
          named.emplace_back(FindFrame(symbolizer, frames[i]));
      FrameLine line = {i,
                        frames[i].pc,
                        places.views(),
                        answer.module_path,
                        answer.offset,
                        answer.is_generated,
                        frames[i].method == UNSPOOL_METHOD_GUESS,
                        frames[i].method == UNSPOOL_METHOD_UNLOADED};
      if (const SourcePlace* place = UserPlaceOf(line);
          place != nullptr && !answer.is_generated && excerpts_left-- > 0)
        line.excerpt = ReadSourceExcerpt(
            *place, ModulePaths{answer.module_path, answer.other_path},
            excerpt);
      stack.Add(line);
      out.Flush();
    }
    stack.Flush(result.end == UNSPOOL_END_ROOT);
    if (result.end != UNSPOOL_END_ROOT)
      WriteEarlyEnd(out, unspool_end_name(result.end), result.address);
    out.Flush();
    return strdup(text.c_str());
  });
}

}  // namespace
}  // namespace unspool::symbolize

using unspool::symbolize::Symbolizer;

unspool_symbolizer* unspool_symbolizer_create(
    const unspool_symbolizer_options* options) try {
  unspool::symbolize::Options chosen;
  if (options == nullptr) return new unspool_symbolizer(chosen);
  errno = EINVAL;
  if (options->size < sizeof *options) return nullptr;
  for (size_t i = 0; i < options->debug_directory_count; ++i) {
    if (options->debug_directories == nullptr ||
        options->debug_directories[i] == nullptr)
      return nullptr;
    chosen.debug_directories.emplace_back(options->debug_directories[i]);
  }
  if (options->memory_limit != 0) chosen.memory_limit = options->memory_limit;
  return new unspool_symbolizer(chosen);
} catch (const std::bad_alloc&) {
  errno = ENOMEM;
  return nullptr;
}

void unspool_symbolizer_destroy(unspool_symbolizer* symbolizer) {
  delete symbolizer;
}

unspool_symbol* unspool_symbolize(unspool_symbolizer* symbolizer, uintptr_t pc,
                                  int is_return_address) {
  return unspool::symbolize::With(symbolizer, [&](Symbolizer& chosen) {
    return unspool::symbolize::MakeChain(
        FindLive(chosen, pc - (is_return_address != 0)));
  });
}

unspool_symbol* unspool_symbolize_file(unspool_symbolizer* symbolizer,
                                       const char* path,
                                       const uint8_t* build_id,
                                       size_t build_id_size, uint64_t address) {
  return unspool::symbolize::With(symbolizer, [&](Symbolizer& chosen) {
    auto source = unspool::symbolize::SourceOfFile(path != nullptr ? path : "");
    if (build_id != nullptr)
      source.build_id.assign(build_id, build_id + build_id_size);
    const auto answer = chosen.Find(source, {&address, 1});
    return unspool::symbolize::MakeChain(
        {answer.places[0], source.path, address, false,
         unspool::symbolize::Status(answer.Remark(source.path))});
  });
}

void unspool_symbol_free(unspool_symbol* symbol) {
  delete static_cast<unspool::symbolize::Chain*>(symbol);
}

char* unspool_format_trace(unspool_symbolizer* symbolizer,
                           const unspool_frame* frames, unspool_result result) {
  return unspool::symbolize::FormatTrace(symbolizer, frames, result, false);
}

[[gnu::noinline]] int unspool_print_stack(FILE* stream) {
  constexpr int kMaxFrames = 1024;
  if (stream == nullptr) return EINVAL;
  const std::unique_ptr<unspool_frame[]> frames(new (std::nothrow)
                                                    unspool_frame[kMaxFrames]);
  if (frames == nullptr) return ENOMEM;
  const unspool_result result = unspool_capture(frames.get(), kMaxFrames, 1, 0);
  char* text = unspool::symbolize::FormatTrace(
      nullptr, frames.get(), result, unspool::WantsColour(fileno(stream)));
  if (text == nullptr) return ENOMEM;
  const int error =
      std::fputs(text, stream) < 0 || std::fflush(stream) != 0 ? errno : 0;
  std::free(text);
  return error;
}
