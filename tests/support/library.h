#ifndef UNSPOOL_TESTS_SUPPORT_LIBRARY_H_
#define UNSPOOL_TESTS_SUPPORT_LIBRARY_H_

#include <span>
#include <string>
#include <string_view>

namespace unspool::test {

// A library that is loaded, with lazy binding, while this lives.
class Library {
 public:
  explicit Library(const std::string& path);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  template <typename T>
  T* Get(const char* symbol) const {
    return reinterpret_cast<T*>(Find(symbol));
  }

 private:
  void* Find(const char* symbol) const;

  void* handle_;
};

// The bytes of a well-formed ELF file, to look at or to damage.
class ElfBytes {
 public:
  explicit ElfBytes(const std::string& path);

  const std::string& bytes() const { return bytes_; }

  // Empty if there is no such section.
  std::span<char> Section(std::string_view name);

  // Replaces the file `name` in the temporary folder, and returns its path.
  std::string WriteTemporary(const std::string& name) const;

 private:
  std::string bytes_;
};

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_LIBRARY_H_
