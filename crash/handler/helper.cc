#include "crash/handler/helper.h"

#include <unspool/jit.h>

#include "base/memory/byte_cursor.h"
#include "base/os/sandbox.h"
#include "base/text/demangle.h"
#include "crash/format/helper_protocol.h"
#include "crash/gather/codes.h"
#include "crash/handler/helper_process.h"
#include "crash/handler/output.h"
#include "crash/handler/own_modules.h"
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
  Requests(int descriptor, ReportBuilder& builder)
      : output_(descriptor),
        builder_(builder),
        room_(builder.arena.Reserve<Batch>(builder.codes.size())) {}

  // JIT objects come first: they are quick, and cannot be looked up later.
  // Returns 0 or an errno value.
  int Write() {
    if (room_.empty()) return ENOMEM;
    for (Batch rest = builder_.codes; !rest.empty();)
      rest = rest.subspan(AddObject(rest));
    ForEachModuleInUse(builder_.codes, [&](Batch batch) { AddModule(batch); });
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
    const ModulePaths paths = PathsOfModuleAt(batch[0], builder_.arena);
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
  ReportBuilder& builder_;
  std::span<Batch> room_;
  std::span<Batch> batches_;
};

// The helper may have died at any byte, or be some other program.
class Replies {
 public:
  Replies(const File& file, ReportBuilder& builder)
      : bytes_(file.extent(), MemoryReader::From(file)),
        cursor_(bytes_, bytes_.range()),
        builder_(builder) {}

  // Returns false if the reply is not all there.
  bool Read(Batch batch) {
    for (Code& code : batch) {
      const std::span<SourcePlace> places = ReadPlaces();
      if (cursor_.ok() && !places.empty()) ImprovePlaces(code, places);
    }
    if (const std::string_view problem = ReadString(); !problem.empty()) {
      builder_.Note(builder_.arena.Compose([&](TextWriter& out) {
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
        builder_.arena.Make<SourcePlace>(count <= kMaxPlaces ? count : 0);
    if (places.size() != count) cursor_.Fail();
    for (SourcePlace& place : places) {
      place.function = KeepDemangled(ReadString(), builder_.arena);
      place.file = builder_.arena.Keep(ReadString());
      place.line = cursor_.Read<uint64_t>();
      place.column = cursor_.Read<uint64_t>();
      cursor_.Read<uint64_t>();
    }
    return places;
  }

  ByteSource bytes_;
  ByteCursor cursor_;
  ReportBuilder& builder_;
  char text_[kMaxDemangledSize];
};

void NoteFailure(ReportBuilder& builder, std::string_view what, uint64_t number,
                 std::string_view unit) {
  builder.Note(builder.arena.Compose([&](TextWriter& out) {
    out.Put("Lines may be missing: the helper ")
        .Put(what)
        .Decimal(number)
        .Put(unit)
        .Put(". 'unspool symbolize' can add them.");
  }));
}

void NoteAbsence(ReportBuilder& builder, std::string_view cause) {
  builder.Note(builder.arena.Compose([&](TextWriter& out) {
    out.Put("Lines are missing: ")
        .Put(cause)
        .Put(". 'unspool symbolize' can add them.");
  }));
}

// A seccomp filter may kill for clone, and there is no way to ask beforehand. A
// filter that the process started with is assumed to be a container's and
// harmless, unless this crash is a SIGSYS.
bool MayDieOfStartingProcess(const Report& report) {
  const bool is_punished =
      report.fault != nullptr && report.fault->signal_name == "SIGSYS";
  return HasOwnSandbox() || (is_punished && IsSandboxed());
}

}  // namespace

void AskHelper(const Settings& settings, ReportBuilder& builder) {
  if (settings.helper_path[0] == '\0')
    return NoteAbsence(builder, "the unspool command was not found");
  if (MayDieOfStartingProcess(builder.report))
    return NoteAbsence(builder, "the seccomp sandbox may forbid a new process");
  // The helper's loader and libraries would come from there too.
  if (!settings.helper_root.IsCurrent()) {
    return NoteAbsence(
        builder, "the process has changed its root or its mount namespace");
  }
  HelperProcess helper;
  int error = helper.OpenFiles();
  Requests requests(helper.input().descriptor(), builder);
  if (error == 0) error = requests.Write();
  if (error == 0) error = helper.Run(settings);

  Replies replies(helper.output(), builder);
  size_t answered = 0;
  while (answered < requests.batches().size() &&
         replies.Read(requests.batches()[answered]))
    ++answered;
  if (error == ETIMEDOUT) {
    NoteFailure(builder, "took more than ", settings.helper_timeout_ms, " ms");
  } else if (error == ESTALE) {
    NoteAbsence(builder, "the unspool command has changed since the install");
  } else if (error != 0) {
    NoteFailure(builder, "could not be run (errno ", error, ")");
  } else if (answered < requests.batches().size()) {
    NoteFailure(builder, "failed after ", answered, " modules");
  }
}

}  // namespace unspool::crash
