#include "cli/symbolize/addresses.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text/text_writer.h"
#include "cli/command.h"
#include "cli/input_file.h"
#include "cli/terminal.h"
#include "symbolize/names/demangler.h"
#include "symbolize/names/rust_legacy.h"
#include "symbolize/object_placement.h"

namespace unspool::cli {
namespace {

using symbolize::Place;
using symbolize::Places;

constexpr std::string_view kDemanglingStyles[] = {
    "none", "auto", "gnu-v3", "java", "gnat", "dlang", "rust"};

bool IsInStyle(const std::string& name, const std::string& style) {
  return style == "auto" || (style == "gnu-v3" && name.starts_with("_Z")) ||
         (style == "rust" && (name.starts_with("_R") ||
                              !symbolize::DemangleLegacyRust(name).empty()));
}

// The file, and the part of it that addresses count from.
struct AddressedFile {
  symbolize::ModuleSource source;
  AddressRange part = kAllAddresses;
};

absl::StatusOr<AddressedFile> OpenAddressed(const std::string& path,
                                            const std::string& section) {
  AddressedFile addressed = {{.path = path}};
  auto file = symbolize::ElfFile::Open(path);
  if (file.ok() && !section.empty() &&
      (*file)->image().header().e_type == ET_REL) {
    absl::StatusOr<std::string> contents = ReadInputFile(path);
    if (!contents.ok()) return contents.status();
    std::string& image = addressed.source.image = *std::move(contents);
    if (const auto object = symbolize::ElfFile::View(image, path);
        object.ok() && !PlaceObject(**object, image))
      return absl::DataLossError("'" + path + "' has damaged relocations");
  }
  const bool is_object =
      file.ok() && (*file)->image().header().e_type == ET_REL;
  file = symbolize::OpenModuleFile(addressed.source);
  if (!file.ok())
    return absl::InvalidArgumentError(
        file.status().message() +
        (is_object ? "; name a section with -j" : ""));
  if (section.empty()) return addressed;
  const std::optional<Elf64_Shdr> header =
      (*file)->image().FindSection(section);
  if (!header)
    return absl::NotFoundError("'" + path + "' has no section '" + section +
                               "'");
  addressed.part = AddressRange::Sized(
      header->sh_addr,
      (header->sh_flags & SHF_ALLOC) != 0 ? header->sh_size : 0);
  return addressed;
}

class Printer {
 public:
  Printer(AddressedFile file, AddressStyle style,
          IsolatedSymbolizer& symbolizer)
      : file_(std::move(file)),
        style_(std::move(style)),
        symbolizer_(symbolizer) {}

  // A word that is no address still gets its lines, so that a program which
  // reads them stays in step.
  void Print(const std::vector<std::string>& words) {
    Request request = {file_.source, {}};
    std::vector<std::optional<uint64_t>> offsets;
    for (const std::string& word : words) {
      offsets.push_back(Parse(word));
      request.addresses.push_back(file_.part.start +
                                  offsets.back().value_or(0));
    }
    const symbolize::Answer answer = symbolizer_.Find(request);
    symbolizer_.SayOnce(answer.problem.message());
    std::string text;
    TextWriter out(&text);
    for (size_t i = 0; i < words.size(); ++i) {
      const uint64_t address = request.addresses[i];
      Write(out, address - file_.part.start,
            offsets[i] && file_.part.Contains(address) ? answer.places[i]
                                                       : Places());
    }
    out.Flush();
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }

  int exit_status() const { return has_bad_word_ ? kExitFailure : 0; }

 private:
  std::optional<uint64_t> Parse(const std::string& word) {
    const auto digits =
        absl::StripAsciiWhitespace(absl::StripPrefix(word, "\xef\xbb\xbf"));
    uint64_t address = 0;
    if (absl::SimpleHexAtoi(digits, &address)) return address;
    // pprof sends a comma to mark the end of a batch.
    if (digits.empty() || digits == ",") return std::nullopt;
    if (const std::optional<uint64_t> named =
            ParseSymbolic(std::string(digits)))
      return *named - file_.part.start;
    Say("'" + word.substr(0, 80) +
        "' is neither a hexadecimal address nor a function of the file");
    has_bad_word_ = true;
    return std::nullopt;
  }

  // SYMBOL or SYMBOL+OFFSET, with the offset as C would write it.
  std::optional<uint64_t> ParseSymbolic(std::string name) {
    uint64_t offset = 0;
    if (const size_t plus = name.rfind('+'); plus != std::string::npos) {
      char* end = nullptr;
      offset = std::strtoull(&name[plus + 1], &end, 0);
      // Else the sign is that of an operator.
      if (end != &name[plus + 1] && *end == '\0') name.resize(plus);
    }
    absl::StripAsciiWhitespace(&name);
    if (!symbols_) symbols_.emplace(symbolizer_.options());
    const std::optional<uint64_t> start =
        symbols_->AddressOf(file_.source, name);
    return start ? std::optional(*start + offset) : std::nullopt;
  }

  void WriteFileAndLine(TextWriter& out, const Place& place) const {
    std::string_view file = place.file;
    if (style_.basenames) file.remove_prefix(file.rfind('/') + 1);
    out.Escaped(file.empty() ? "??" : file).Put(':');
    if (place.line == 0) {
      out.Put('?');
    } else if (out.Decimal(place.line); place.discriminator != 0) {
      out.Put(" (discriminator ").Decimal(place.discriminator).Put(')');
    }
    out.Put('\n');
  }

  void Write(TextWriter& out, uint64_t address, const Places& places) const {
    if (style_.addresses) out.Hex(address, 16).Put(style_.pretty ? ": " : "\n");
    if (places.empty()) {
      if (style_.functions) out.Put(style_.pretty ? "?? " : "??\n");
      out.Put("??:0\n");
    }
    for (const Place& place : places) {
      if (style_.pretty && &place != places.data()) out.Put(" (inlined by) ");
      if (style_.functions) {
        const std::string name = IsInStyle(place.function, style_.demangle)
                                     ? symbolize::Demangled(place.function)
                                     : place.function;
        out.Escaped(name.empty() ? "??" : name)
            .Put(style_.pretty ? " at " : "\n");
      }
      WriteFileAndLine(out, place);
      if (!style_.inlines) break;
    }
  }

  AddressedFile file_;
  AddressStyle style_;
  IsolatedSymbolizer& symbolizer_;
  std::optional<symbolize::Symbolizer> symbols_;
  bool has_bad_word_ = false;
};

// Answers whatever has arrived, since the other end may wait for that.
int PrintInput(Printer& printer) {
  constexpr size_t kMaxLineSize = 1 << 20;
  std::string pending;
  for (std::vector<char> buffer(1 << 20); !std::ferror(stdout);) {
    const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size < 0 && errno == EINTR) continue;
    if (size < 0)
      return Fail(std::string("cannot read standard input: ") +
                  std::strerror(errno));
    if (size == 0) break;
    std::vector<std::string> lines =
        absl::StrSplit(pending.append(buffer.data(), size), '\n');
    pending = lines.back();
    lines.pop_back();
    if (!lines.empty()) printer.Print(lines);
    if (pending.size() > kMaxLineSize)
      return Fail(
          "standard input has a line that is far too long for an address");
  }
  if (!pending.empty()) printer.Print({pending});
  return printer.exit_status();
}

}  // namespace

int PrintAddresses(const std::string& path, const std::string& section,
                   const std::vector<std::string>& words,
                   const AddressStyle& style, IsolatedSymbolizer& symbolizer) {
  if (!style.demangle.empty() &&
      std::ranges::count(kDemanglingStyles, style.demangle) == 0)
    return Fail(
        "there is no demangling style '" + style.demangle + "'; there are " +
            absl::StrJoin(kDemanglingStyles, ", ", absl::StreamFormatter()),
        kExitBadUsage);
  absl::StatusOr<AddressedFile> file = OpenAddressed(path, section);
  if (!file.ok()) return Fail(file.status());
  Printer printer(*std::move(file), style, symbolizer);
  if (words.empty()) return PrintInput(printer);
  printer.Print(words);
  return printer.exit_status();
}

}  // namespace unspool::cli
