// The debug sections of one file, opened with libdwarf.
//
// libdwarf is handed sections and never sees the file. That way one ELF reader
// serves all, memory is counted, and no descriptor stays open.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_OBJECT_H_
#define UNSPOOL_SYMBOLIZE_DWARF_OBJECT_H_

#include <libdwarf.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "symbolize/elf_file.h"
#include "symbolize/status.h"

namespace unspool::symbolize::dwarf {

class Object {
 public:
  enum class Kind : uint8_t { kOrdinary, kSplit };

  static StatusOr<std::unique_ptr<Object>> Open(const ElfFile& file, Kind kind,
                                                const Loading& loading);
  ~Object();

  // Null if the file has strings and no entries, as one from dwz may.
  Dwarf_Debug debug() const { return debug_; }

  // Empty if it is missing. Leave ".dwo" out.
  const Bytes& Section(std::string_view name) const;

  // The file that holds the entries which dwz found in several. May be null.
  const Object* supplement() const { return supplement_.get(); }
  void SetSupplement(std::unique_ptr<Object> object) {
    supplement_ = std::move(object);
  }

  // The first error that libdwarf has reported, or "".
  const std::string& first_error() const { return first_error_; }

 private:
  friend class Error;
  // The callbacks, whose types depend on libdwarf's version.
  struct Access;

  struct NamedSection {
    std::string name;
    Bytes bytes;
  };

  Object();

  std::vector<NamedSection> sections_;
  std::unique_ptr<Access> access_;
  Dwarf_Debug debug_ = nullptr;
  Charge charge_;
  std::unique_ptr<Object> supplement_;
  mutable std::string first_error_;
};

// Words a failure of Budget::MakeRoom.
Status OverLimit(const ElfFile& file, const Status& room);

// The last argument of a call into libdwarf. Notes and frees what it receives.
class Error {
 public:
  explicit Error(const Object& object) : object_(object) {}
  ~Error();
  Error(const Error&) = delete;
  Error& operator=(const Error&) = delete;

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator Dwarf_Error*() { return &error_; }

 private:
  const Object& object_;
  Dwarf_Error error_ = nullptr;
};

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_OBJECT_H_
