#include "tests/support/library.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "tests/support/check.h"

namespace unspool::test {
namespace {

template <typename T>
T ReadAt(const std::string& bytes, size_t offset) {
  T value;
  std::memcpy(&value, &bytes.at(offset), sizeof value);
  return value;
}

}  // namespace

Library::Library(const std::string& path)
    : handle_(dlopen(path.c_str(), RTLD_LAZY)) {
  if (handle_ == nullptr) throw std::runtime_error(dlerror());
}

Library::~Library() { dlclose(handle_); }

void* Library::Find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw std::runtime_error(dlerror());
  return address;
}

ElfBytes::ElfBytes(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  CheckCall(file.is_open(), path.c_str());
  std::ostringstream contents;
  contents << file.rdbuf();
  bytes_ = contents.str();
}

std::span<char> ElfBytes::Section(std::string_view name) {
  const auto header = ReadAt<Elf64_Ehdr>(bytes_, 0);
  const auto section_at = [&](size_t index) {
    return ReadAt<Elf64_Shdr>(bytes_,
                              header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const size_t names = section_at(header.e_shstrndx).sh_offset;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr section = section_at(i);
    if (name == &bytes_.at(names + section.sh_name)) {
      return std::span(bytes_).subspan(section.sh_offset, section.sh_size);
    }
  }
  return {};
}

std::string ElfBytes::WriteTemporary(const std::string& name) const {
  const char* folder = std::getenv("TEST_TMPDIR");
  const std::filesystem::path path =
      (folder != nullptr ? folder : std::filesystem::temp_directory_path()) /
      name;
  // Writing over the old file would change the pages of whoever maps it.
  std::filesystem::remove(path);
  std::ofstream file(path, std::ios::binary);
  file << bytes_ << std::flush;
  CheckCall(file.good(), path.c_str());
  return path;
}

}  // namespace unspool::test
