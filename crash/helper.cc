#include "crash/helper.h"

#include <unspool/jit.h>

#include "base/cursor.h"
#include "base/sandbox.h"
#include "crash/helper_process.h"
#include "crash/helper_protocol.h"
#include "crash/modules.h"
#include "crash/names.h"
#include "crash/output.h"
#include "elf/vdso.h"

namespace unspool::crash {
namespace {

// The addresses of one request.
using Batch = std::span<Code>;

bool ReadObject(uint64_t address, unspool_jit_object* object, size_t offset = 0,
                std::span<char> buffer = {}) {
  *object = {};
  object->size = sizeof *object;
  return unspool_jit_read_object(address, object, offset, buffer.data(),
                                 buffer.size()) == UNSPOOL_JIT_OK;
}

class Requests {
 public:
  Requests(int descriptor, Draft& draft)
      : output_(descriptor),
        draft_(draft),
        room_(draft.arena.Reserve<Batch>(draft.codes.size())) {}

  // JIT objects come first: they are quick, and cannot be looked up later.
  // Returns 0 or an errno value.
  int Write() {
    if (room_.empty()) return ENOMEM;
    for (Batch rest = draft_.codes; !rest.empty();)
      rest = rest.subspan(AddObject(rest));
    ForEachModuleInUse(draft_.codes, [&](Batch batch) { AddModule(batch); });
    out_.Flush();
    return output_.Flush();
  }

  std::span<const Batch> batches() const { return batches_; }

 private:
  void AddAddresses(Batch batch, uint64_t bias) {
    PutNumber(out_, batch.size());
    for (const Code& code : batch) PutNumber(out_, code.address - bias);
    Append(batches_, room_, batch);
  }

  void AddModule(Batch batch) {
    const Module& module = *batch[0].module;
    const ModulePaths paths(batch[0], draft_.arena);
    const bool is_vdso = module.path == elf::kVdsoName;
    if (paths.first.empty()) return;
    for (const std::string_view text :
         {paths.first, module.build_id, paths.second,
          is_vdso ? elf::VdsoImage() : ""})
      PutString(out_, text);
    AddAddresses(batch, module.load_address);
  }

  // Takes the first of `codes` and those that share its object. Returns how
  // many.
  size_t AddObject(Batch codes) {
    constexpr size_t kMaxSize = 256 << 20;
    unspool_jit_object object;
    unspool_jit_object other;
    if (!codes[0].is_generated || codes[0].module != nullptr ||
        !ReadObject(codes[0].address, &object) || object.object_size > kMaxSize)
      return 1;
    size_t count = 1;
    while (count < codes.size() && ReadObject(codes[count].address, &other) &&
           other.id == object.id)
      ++count;
    for (const std::string_view text : {"a JIT's object", "", ""})
      PutString(out_, text);
    PutNumber(out_, object.object_size);
    bool is_whole = true;
    char piece[16 << 10] = {};
    for (size_t offset = 0; offset < object.object_size;
         offset += sizeof piece) {
      is_whole &= ReadObject(codes[0].address, &other, offset, piece) &&
                  other.id == object.id;
      out_.Put({piece, std::min(sizeof piece, object.object_size - offset)});
    }
    AddAddresses(codes.first(is_whole ? count : 0), object.bias);
    return count;
  }

  Output output_;
  TextWriter out_{&output_};
  Draft& draft_;
  std::span<Batch> room_;
  std::span<Batch> batches_;
};

// The helper may have died at any byte, or be some other program.
class Replies {
 public:
  Replies(const File& file, Draft& draft)
      : bytes_(file.extent(), Copier::From(file)),
        cursor_(bytes_, bytes_.range()),
        draft_(draft) {}

  // Returns false if the reply is not all there.
  bool Read(Batch batch) {
    for (Code& code : batch) {
      const std::span<SourcePlace> places = ReadPlaces();
      if (cursor_.ok() && !places.empty()) Improve(code, places);
    }
    if (const std::string_view problem = ReadString(); !problem.empty()) {
      draft_.Note(draft_.arena.Compose([&](TextWriter& out) {
        out.Put("Names or lines may be missing: ").Put(problem).Put('.');
      }));
    }
    return cursor_.ok();
  }

 private:
  // Valid until the next call.
  std::string_view ReadString() {
    const AddressRange text = cursor_.Skip(cursor_.Read<uint64_t>());
    const size_t size = std::min(text.size(), sizeof text_);
    return cursor_.ok() && size != 0 && bytes_.Read(text.start, text_, size)
               ? std::string_view(text_, size)
               : "";
  }

  std::span<SourcePlace> ReadPlaces() {
    constexpr uint64_t kMaxPlaces = 1024;
    const auto count = cursor_.Read<uint64_t>();
    const std::span<SourcePlace> places =
        draft_.arena.Make<SourcePlace>(count <= kMaxPlaces ? count : 0);
    if (places.size() != count) cursor_.Fail();
    for (SourcePlace& place : places) {
      place.function = KeepDemangled(ReadString(), draft_.arena);
      place.file = draft_.arena.Keep(ReadString());
      place.line = cursor_.Read<uint64_t>();
      place.column = cursor_.Read<uint64_t>();
      cursor_.Read<uint64_t>();
    }
    return places;
  }

  void Improve(Code& code, std::span<SourcePlace> places) {
    if (!code.places.empty()) {
      const SourcePlace& old = code.places.back();
      if (places.size() == 1 && places[0].line == 0 && !old.function.empty())
        return;
      if (places.back().function.empty()) places.back().function = old.function;
    }
    code.places = places;
  }

  ByteSource bytes_;
  Cursor cursor_;
  Draft& draft_;
  char text_[4096];
};

void NoteFailure(Draft& draft, std::string_view what, uint64_t number,
                 std::string_view unit) {
  draft.Note(draft.arena.Compose([&](TextWriter& out) {
    out.Put("Lines may be missing: the helper ")
        .Put(what)
        .Decimal(number)
        .Put(unit)
        .Put(". 'unspool symbolize' can add them.");
  }));
}

void NoteAbsence(Draft& draft, std::string_view cause) {
  draft.Note(draft.arena.Compose([&](TextWriter& out) {
    out.Put("Lines are missing: ")
        .Put(cause)
        .Put(". 'unspool symbolize' can add them.");
  }));
}

// Nothing survives a filter that kills for clone, and nothing tells beforehand.
// One that the process started with is taken for a container's, unless it has
// just punished a system call.
bool MayDieOfStartingProcess(const Report& report) {
  const bool is_punished =
      report.fault != nullptr && report.fault->signal_name == "SIGSYS";
  return HasOwnSandbox() || (is_punished && IsSandboxed());
}

}  // namespace

void AskHelper(const Settings& settings, Draft& draft) {
  if (settings.helper_path[0] == '\0')
    return NoteAbsence(draft, "the unspool command was not found");
  if (MayDieOfStartingProcess(draft.report))
    return NoteAbsence(draft, "the seccomp sandbox may forbid a new process");
  // The helper's loader and libraries would come from there too.
  if (!settings.helper_root.IsCurrent()) {
    return NoteAbsence(
        draft, "the process has changed its root or its mount namespace");
  }
  HelperProcess helper;
  int error = helper.OpenFiles();
  Requests requests(helper.input().descriptor(), draft);
  if (error == 0) error = requests.Write();
  if (error == 0) error = helper.Run(settings);

  Replies replies(helper.output(), draft);
  size_t answered = 0;
  while (answered < requests.batches().size() &&
         replies.Read(requests.batches()[answered]))
    ++answered;
  if (error == ETIMEDOUT) {
    NoteFailure(draft, "took more than ", settings.helper_timeout_ms, " ms");
  } else if (error == ESTALE) {
    NoteAbsence(draft, "the unspool command has changed since the install");
  } else if (error != 0) {
    NoteFailure(draft, "could not be run (errno ", error, ")");
  } else if (answered < requests.batches().size()) {
    NoteFailure(draft, "failed after ", answered, " modules");
  }
}

}  // namespace unspool::crash
