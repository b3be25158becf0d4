#include "cli/symbolize/addresses.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text/text_writer.h"
#include "cli/command.h"
#include "cli/terminal.h"

namespace unspool::cli {
namespace {

using symbolize::Place;
using symbolize::Places;

class Printer {
 public:
  Printer(const std::string& path, const AddressStyle& style,
          IsolatedSymbolizer& symbolizer)
      : source_{.path = path}, style_(style), symbolizer_(symbolizer) {}

  // A word that is no address still gets its lines, so that a program which
  // reads them stays in step.
  void Print(const std::vector<std::string>& words) {
    Request request = {source_, {}};
    for (const std::string& word : words)
      request.addresses.push_back(Parse(word));
    const std::vector<Places> found = symbolizer_.FindOrWarn(request);
    std::string text;
    TextWriter out(&text);
    for (size_t i = 0; i < found.size(); ++i)
      Write(out, request.addresses[i], found[i]);
    out.Flush();
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }

  int exit_status() const { return has_bad_word_ ? kExitFailure : 0; }

 private:
  uint64_t Parse(const std::string& word) {
    const auto digits =
        absl::StripAsciiWhitespace(absl::StripPrefix(word, "\xef\xbb\xbf"));
    uint64_t address = 0;
    // pprof sends a comma to mark the end of a batch.
    if (absl::SimpleHexAtoi(digits, &address) || digits.empty() ||
        digits == ",")
      return address;
    Say("'" + word.substr(0, 80) + "' is not a hexadecimal address");
    has_bad_word_ = true;
    return 0;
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
        const std::string name = style_.demangle
                                     ? symbolize::Demangled(place.function)
                                     : place.function;
        out.Escaped(name.empty() ? "??" : name)
            .Put(style_.pretty ? " at " : "\n");
      }
      WriteFileAndLine(out, place);
      if (!style_.inlines) break;
    }
  }

  symbolize::ModuleSource source_;
  AddressStyle style_;
  IsolatedSymbolizer& symbolizer_;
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

int PrintAddresses(const std::string& path,
                   const std::vector<std::string>& words,
                   const AddressStyle& style, IsolatedSymbolizer& symbolizer) {
  if (const auto file = symbolize::OpenModuleFile({.path = path}); !file.ok())
    return Fail(file.status());
  Printer printer(path, style, symbolizer);
  if (words.empty()) return PrintInput(printer);
  printer.Print(words);
  return printer.exit_status();
}

}  // namespace unspool::cli
