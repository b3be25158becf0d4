#include "tests/jitreg/perf/fixtures.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "tests/support/check.h"

namespace unspool::test {
namespace {

void Write(const std::string& path, const std::string& bytes,
           std::ios::openmode mode) {
  umask(S_IWGRP | S_IWOTH);
  std::ofstream file(path, mode);
  CheckCall((file << bytes).flush().good(), path.c_str());
}

}  // namespace

std::string LittleEndian(uint64_t value, size_t size) {
  std::string bytes;
  for (; bytes.size() < size; value >>= 8) bytes += static_cast<char>(value);
  return bytes;
}

uintptr_t MapCodePage() {
  void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CheckCall(page != MAP_FAILED, "mmap");
  return reinterpret_cast<uintptr_t>(page);
}

Spinner PlaceSpinner(uintptr_t address, int frame_size) {
  const std::string code = SpinnerCode(frame_size);
  code.copy(reinterpret_cast<char*>(address), code.size());
  return reinterpret_cast<Spinner>(address);
}

unspool_jit_handle RegisterSpinner(uintptr_t address, const char* name,
                                   decltype(SpinnerCfi) make_cfi) {
  constexpr int kFrameSize = 32;
  // Not where perf wants it, so that it has to be rewritten.
  constexpr int64_t kDistance = -5000;
  PlaceSpinner(address, kFrameSize);
  const std::string cfi = make_cfi(kFrameSize, kDistance);
  const unspool_jit_position positions[] = {
      {0, 41}, {kSpinOffset, 42}, {kCallOffset, 43}};
  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = reinterpret_cast<void*>(address);
  code.code_size = SpinnerCode(kFrameSize).size();
  code.name = name;
  code.unwind = UNSPOOL_JIT_UNWIND_EH_FRAME;
  code.eh_frame = cfi.data();
  code.eh_frame_size = cfi.size();
  code.eh_frame_address = address + kDistance;
  code.positions = positions;
  code.position_count = std::size(positions);
  code.file = "spin.q";
  unspool_jit_handle handle = 0;
  if (const unspool_jit_status status = unspool_jit_register(&code, &handle)) {
    throw std::runtime_error(unspool_jit_status_name(status));
  }
  return handle;
}

ScopedPath::ScopedPath(std::string path) : path_(std::move(path)) {}

ScopedPath::~ScopedPath() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

ScopedPath ScopedPath::NewDirectory() {
  const char* parent = std::getenv("TEST_TMPDIR");
  std::string path =
      std::string(parent != nullptr ? parent : "/tmp") + "/perf-XXXXXX";
  CheckCall(mkdtemp(path.data()) != nullptr, "mkdtemp");
  return ScopedPath(path);
}

ScopedPath ScopedPath::MapOf(pid_t pid) {
  return ScopedPath("/tmp/perf-" + std::to_string(pid) + ".map");
}

std::string ScopedPath::operator/(const std::string& name) const {
  return path_ + "/" + name;
}

void AppendFile(const std::string& path, const std::string& bytes) {
  Write(path, bytes, std::ios::app);
}

std::string JitdumpName(pid_t pid) {
  return "jit-" + std::to_string(pid) + ".dump";
}

unspool_perf_report Import(uint32_t flags, const std::string& path) {
  const bool is_map = (flags & UNSPOOL_PERF_MAP) != 0;
  unspool_perf_files files = {sizeof files, flags, nullptr, nullptr};
  if (!path.empty())
    (is_map ? files.map_path : files.jitdump_path) = path.c_str();
  unspool_perf_report report = {};
  report.size = sizeof report;
  const unspool_perf_status status = unspool_perf_import(
      &files, is_map ? &report : nullptr, is_map ? nullptr : &report);
  const bool is_absent = path.empty() && report.status == UNSPOOL_PERF_NO_FILE;
  if (status != (is_absent ? 0 : report.status)) {
    throw std::runtime_error("the result and the report disagree");
  }
  return report;
}

std::string ImportSummary(uint32_t flags, const std::string& path) {
  const unspool_perf_report report = Import(flags, path);
  std::string summary = unspool_perf_status_name(report.status);
  const char* separator = ": ";
  for (const auto& [count, what] :
       {std::pair(report.entries, " read"),
        std::pair(report.skipped, " skipped"),
        std::pair(report.pending_bytes, " pending")}) {
    if (count == 0) continue;
    summary += std::exchange(separator, ", ") + std::to_string(count) + what;
  }
  return summary;
}

std::string NameAt(uintptr_t address) {
  unspool_jit_location at = {};
  at.size = sizeof at;
  unspool_jit_locate(address, &at, nullptr, 0, nullptr, 0);
  std::string name(at.name_length, '\0');
  std::string file(at.file_length, '\0');
  unspool_jit_locate(address, &at, name.data(), name.size() + 1, file.data(),
                     file.size() + 1);
  if (at.position_kind == UNSPOOL_JIT_POSITION_NONE) return name;
  return name + " " + file + ":" + std::to_string(at.position);
}

}  // namespace unspool::test
