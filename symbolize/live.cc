#include "symbolize/live.h"

#include <sys/stat.h>
#include <unspool/jit.h>
#include <unspool/unspool.h>

#include <climits>
#include <optional>

#include "base/hash.h"
#include "base/os/mapped_file.h"
#include "elf/vdso.h"

namespace unspool::symbolize {
namespace {

void Look(Symbolizer& symbolizer, const ModuleSource& source, uint64_t address,
          LiveAnswer& answer) {
  Answer found = symbolizer.Find(source, {&address, 1});
  answer.places = std::move(found.places[0]);
  answer.problem = Status(found.Remark(source.path));
}

void FindInModule(Symbolizer& symbolizer, uint64_t address,
                  LiveAnswer& answer) {
  unspool_location location = {};
  location.size = sizeof location;
  char path[PATH_MAX];
  if (unspool_locate(address, &location, path, sizeof path) != 0) return;
  answer.module_path = path;
  answer.offset = location.offset;

  ModuleSource source = {.path = path};
  if (answer.module_path == elf::kVdsoName) {
    source.image = elf::VdsoImage();
  } else {
    const ModulePaths paths = FindModulePaths(
        address, answer.module_path, location.build_id_size != 0, path);
    if (paths.first.empty()) {
      answer.problem = Status("'" + answer.module_path +
                              "' has no build ID, and may have been replaced");
      return;
    }
    source.build_id.assign(location.build_id,
                           location.build_id + location.build_id_size);
    answer.other_path = source.other_path = paths.second;
    if (source.build_id.empty())
      source = SourceOfFile(std::string(paths.first));
  }
  Look(symbolizer, source, location.offset, answer);
}

void FindInObject(Symbolizer& symbolizer, uint64_t address, size_t size,
                  LiveAnswer& answer) {
  constexpr size_t kMaxSize = 256 << 20;
  if (size == 0 || size > kMaxSize) return;
  ModuleSource source = {.path = "a JIT's object",
                         .image = std::string(size, '\0')};
  unspool_jit_object object = {};
  object.size = sizeof object;
  if (unspool_jit_read_object(address, &object, 0, source.image.data(), size) ==
          UNSPOOL_JIT_OK &&
      object.object_size == size) {
    Look(symbolizer, source, address - object.bias, answer);
  }
}

void FindInGeneratedCode(Symbolizer& symbolizer, uint64_t address,
                         LiveAnswer& answer) {
  constexpr size_t kMaxTextSize = 64 << 10;
  unspool_jit_location location = {};
  location.size = sizeof location;
  if (unspool_jit_locate(address, &location, nullptr, 0, nullptr, 0) !=
      UNSPOOL_JIT_OK)
    return;
  std::string name(std::min(location.name_length, kMaxTextSize) + 1, '\0');
  std::string file(std::min(location.file_length, kMaxTextSize) + 1, '\0');
  if (unspool_jit_locate(address, &location, name.data(), name.size(),
                         file.data(), file.size()) != UNSPOOL_JIT_OK)
    return;

  answer = {.is_generated = true};
  FindInObject(symbolizer, address, location.object_size, answer);
  if (answer.places.empty()) answer.places.emplace_back();
  // What the JIT says itself goes before its object's symbols.
  Place& outermost = answer.places.back();
  if (name[0] != '\0')
    outermost.function =
        name.c_str();  // NOLINT(readability-redundant-string-cstr)
  if (outermost.line != 0) return;
  if (location.position_kind == UNSPOOL_JIT_POSITION_BYTECODE_INDEX) {
    outermost.bytecode_index = location.position;
  } else if (location.position_kind == UNSPOOL_JIT_POSITION_LINE) {
    outermost.file = file.c_str();  // NOLINT(readability-redundant-string-cstr)
    outermost.line = location.position;
  }
}

}  // namespace

LiveAnswer FindLive(Symbolizer& symbolizer, uint64_t address) {
  LiveAnswer answer;
  FindInModule(symbolizer, address, answer);
  // A JIT may also write into a module's own memory.
  if (answer.places.empty()) FindInGeneratedCode(symbolizer, address, answer);
  return answer;
}

ModuleSource SourceOfFile(const std::string& path) {
  struct stat status = {};
  stat(path.c_str(), &status);
  const auto changed = static_cast<uint64_t>(
      status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec);
  return {.path = path, .stamp = HashWords({StampOf(status), changed})};
}

}  // namespace unspool::symbolize
