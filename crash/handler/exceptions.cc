#include "crash/handler/exceptions.h"

#include <algorithm>

#include "base/cxx_exception.h"
#include "base/memory/checked_memory.h"
#include "crash/gather/codes.h"
#include "crash/gather/fold.h"
#include "crash/gather/type_info.h"
#include "crash/handler/own_modules.h"
#include "crash/handler/symbol_names.h"
#include "unwind/modules/exports.h"
#include "unwind/self/self.h"

namespace unspool::crash {
namespace {

constexpr size_t kMaxMessageSize = 4096;

// The innermost frames, named ahead of the report's.
class InnermostCalls {
 public:
  InnermostCalls(std::span<const Frame> frames, Arena& arena)
      : codes_(arena.Make<Code>(std::min<size_t>(frames.size(), 32))) {
    for (size_t i = 0; i < codes_.size(); ++i)
      codes_[i].address = frames[i].pc - (frames[i].is_return_address ? 1 : 0);
    std::ranges::sort(codes_, {}, &Code::address);
    FindModulesOf(codes_, arena);
    NameFromSymbols(codes_, arena);
  }

  // A frame in that function, or null. Its module's file may be gone, and so
  // its exports count too.
  const Code* Find(std::string_view linkage_name,
                   std::string_view name = "") const {
    const auto found = std::ranges::find_if(codes_, [&](const Code& code) {
      if (code.module == nullptr) return false;
      if (code.places.empty())
        return FindExport(Self(), code.address, linkage_name)
            .Contains(code.address);
      return code.places[0].function.starts_with(name.empty() ? linkage_name
                                                              : name);
    });
    return found != codes_.end() ? &*found : nullptr;
  }

 private:
  std::span<Code> codes_;
};

// The one that the innermost catch block, or std::terminate, is handling.
std::optional<cxx::Exception> CurrentException(const Code& in_runtime,
                                               Arena& arena) {
  const auto get_globals = reinterpret_cast<const uint64_t* (*)()>(
      FindFunctionBeside(in_runtime, "__cxa_get_globals", arena));
  if (get_globals == nullptr) return std::nullopt;
  return cxx::Exception::OfHeader(CheckedReader(), *get_globals());
}

std::string_view KeepTypeName(std::string_view mangled, Arena& arena) {
  constexpr std::string_view kPrefix = "typeinfo name for ";
  std::string_view name = KeepDemangled(
      arena.Compose([&](TextWriter& out) { out.Put("_ZTS").Put(mangled); }),
      arena);
  if (!name.starts_with(kPrefix)) return arena.Keep(mangled);
  name.remove_prefix(kPrefix.size());
  return name;
}

// What std::throw_with_nested derives from the user's type.
bool IsNestingWrapper(std::string_view mangled) {
  return mangled.starts_with("St17_Nested_exceptionI") ||
         mangled.starts_with("St8__nestedI");
}

// Such an object starts with a pointer to its text.
bool IsText(std::string_view mangled) {
  return mangled == "PKc" || mangled == "Pc" ||
         mangled == "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
}

std::string_view KeepMessage(uint64_t address, Arena& arena) {
  ByteSource memory(kAllAddresses, CheckedReader());
  char storage[kMaxMessageSize];
  return arena.Keep(ReadString(memory, address, storage));
}

}  // namespace

void ExceptionReader::Find(Fault& fault, std::span<unspool_frame> scratch) {
  // A handler given to std::set_terminate may trap.
  if (fault.cause != "abort" && fault.cause != "trap" &&
      fault.cause != "raised")
    return;
  const InnermostCalls calls(builder_.report.threads[0].frames, builder_.arena);
  const Code* const refusing = calls.Find("__gxx_personality_v0");
  const Code* const throwing = calls.Find("__cxa_throw");
  const Code* const rethrowing = calls.Find("__cxa_rethrow");
  // std::terminate may have left the stack by a jump.
  const Code* in_runtime = calls.Find("_ZSt9terminatev", "std::terminate()");
  for (const Code* const other : {refusing, throwing, rethrowing}) {
    if (in_runtime == nullptr) in_runtime = other;
  }
  if (in_runtime == nullptr) return;
  fault.description = "std::terminate was called";
  const std::optional<cxx::Exception> current =
      CurrentException(*in_runtime, builder_.arena);
  if (!current) return;
  if (refusing != nullptr || calls.Find("__cxa_call_terminate") != nullptr ||
      calls.Find("__clang_call_terminate") != nullptr) {
    fault.description = "an exception left a noexcept function or a destructor";
  } else if (throwing != nullptr || rethrowing != nullptr ||
             calls.Find(
                 "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE",
                 "std::rethrow_exception(") != nullptr ||
             calls.Find("_ZSt17rethrow_exceptionSt13exception_ptr",
                        "std::rethrow_exception(") != nullptr) {
    fault.description = "uncaught exception";
  } else {
    fault.description =
        "std::terminate was called while an exception was being handled";
  }
  AddWithNested(current->object, scratch);
}

void ExceptionReader::AddWithNested(uint64_t object,
                                    std::span<unspool_frame> scratch) {
  Arena& arena = builder_.arena;
  std::span<Exception>& exceptions = builder_.report.exceptions;
  const std::span<Exception> room = arena.Reserve<Exception>(kMaxNesting);
  ByteSource memory(kAllAddresses, CheckedReader());
  while (exceptions.size() < room.size()) {
    const auto thrown = cxx::Exception::Of(CheckedReader(), object);
    uint64_t type = 0;
    if (!thrown || !memory.Read(thrown->type_word(), &type)) return;
    char storage[kMaxNameSize];
    std::string_view name = NameOfType(memory, type, storage);
    if (IsNestingWrapper(name))
      name = NameOfType(memory, FirstBaseOf(memory, type), storage);
    Exception exception = {KeepTypeName(name, arena)};
    if (uint64_t text = 0; IsText(name) && memory.Read(object, &text))
      exception.message = KeepMessage(text, arena);
    if (const unspool_stack_id site =
            unspool_throw_site(reinterpret_cast<const void*>(object)))
      FoldInto(exception.throw_site, scratch,
               unspool_stack_trace(site, scratch.data(),
                                   static_cast<int>(scratch.size())),
               arena);
    standard_parts_[exceptions.size()] =
        FindBasePart(memory, type, object, "St9exception");
    Append(exceptions, room, exception);
    // It has a vtable, and then an exception_ptr.
    const uint64_t nesting =
        FindBasePart(memory, type, object, "St16nested_exception");
    if (nesting == 0 || !memory.Read(nesting + 8, &object) || object == 0)
      return;
  }
  builder_.Note("More exceptions are nested than a report can list.");
}

void ExceptionReader::AskForMessage(size_t index) {
  // After the two destructors.
  constexpr size_t kSlotOfWhat = 2;
  using What = const char* (*)(const void*);
  const auto* const part =
      reinterpret_cast<const What* const*>(standard_parts_[index]);
  if (part == nullptr) return;
  const char* const text = (*part)[kSlotOfWhat](static_cast<const void*>(part));
  builder_.report.exceptions[index].message =
      KeepMessage(reinterpret_cast<uint64_t>(text), builder_.arena);
}

}  // namespace unspool::crash
