#include "tests/symbolize/oracle.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include <map>
#include <sstream>
#include <stdexcept>

#include "tests/support/command.h"

namespace unspool::test {
namespace {

using symbolize::Place;
using symbolize::Places;

std::istringstream LinesOf(const std::vector<std::string>& command,
                           const std::string& input = "") {
  const Outcome outcome = RunCommand(command, {.input = input});
  if (outcome.status != 0)
    throw std::runtime_error(command[0] + ": " + outcome.errors);
  return std::istringstream(outcome.output);
}

uint32_t TakeLastNumber(std::string& text) {
  const size_t colon = text.rfind(':');
  const uint32_t number = std::stoul(text.substr(colon + 1));
  text.resize(colon);
  return number;
}

// "./io/./io/open.c" for "./io/open.c".
std::string WithoutDoubledFolder(const std::string& path) {
  for (size_t slash = path.find('/');
       !path.starts_with('/') && slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    if (path.compare(slash + 1, slash + 1, path, 0, slash + 1) == 0)
      return path.substr(slash + 1);
  }
  return path;
}

Places ReadChain(std::istream& answers) {
  Places places;
  for (std::string function, file; std::getline(answers, function) &&
                                   !function.empty() &&
                                   std::getline(answers, file);) {
    Place& place = places.emplace_back();
    place.column = TakeLastNumber(file);
    place.line = TakeLastNumber(file);
    if (function != "??")
      place.function = function.substr(0, function.find('@'));
    if (file != "??") place.file = file;
  }
  return places;
}

std::multimap<std::string, std::string> AddressesByName(
    const std::string& path) {
  std::multimap<std::string, std::string> addresses;
  std::istringstream lines = LinesOf({"nm", "--defined-only", path});
  for (std::string address, type, name; lines >> address >> type >> name;)
    addresses.emplace(name.substr(0, name.find('@')), address);
  return addresses;
}

bool AreAliases(const std::multimap<std::string, std::string>& addresses,
                const std::string& a, const std::string& b) {
  for (auto [one, one_end] = addresses.equal_range(a); one != one_end; ++one) {
    for (auto [other, other_end] = addresses.equal_range(b); other != other_end;
         ++other) {
      if (one->second == other->second) return true;
    }
  }
  return false;
}

std::string Describe(const Places& places) {
  std::ostringstream text;
  for (const Place& place : places)
    text << "    " << place.function << ' ' << place.file << ':' << place.line
         << ':' << place.column << '\n';
  return text.str();
}

}  // namespace

namespace {

// The last byte of each instruction that has `text`.
std::vector<uint64_t> EndsOf(const std::string& text, const std::string& path,
                             const std::string& section) {
  std::vector<uint64_t> sites;
  // "  ADDRESS:\tBYTES \tINSTRUCTION"
  std::istringstream lines =
      LinesOf({"objdump", "--disassemble",
               section.empty() ? "--wide" : "--section=" + section,
               "--insn-width=15", path});
  for (std::string line; std::getline(lines, line);) {
    const size_t bytes = line.find('\t');
    if (bytes == std::string::npos) continue;
    const size_t call = line.find(text, bytes + 1);
    if (call == std::string::npos) continue;
    const size_t size = (line.find_last_not_of(' ', call - 1) - bytes + 1) / 3;
    sites.push_back(std::stoull(line, nullptr, 16) + size - 1);
  }
  return sites;
}

}  // namespace

std::vector<uint64_t> CallSites(const std::string& path,
                                const std::string& section) {
  return EndsOf("\tcall ", path, section);
}

std::vector<uint64_t> Instructions(const std::string& path) {
  return EndsOf("\t", path, ".text");
}

std::string AsInput(const std::vector<uint64_t>& addresses) {
  std::ostringstream text;
  for (const uint64_t address : addresses)
    text << "0x" << std::hex << address << '\n';
  return text.str();
}

Agreement CompareWithLlvm(const std::string& path,
                          const std::vector<uint64_t>& addresses,
                          const std::vector<Places>& found) {
  constexpr size_t kMaxShown = 8;
  const auto symbols = AddressesByName(path);
  std::istringstream answers =
      LinesOf({"llvm-symbolizer-19", "--no-demangle", "--obj=" + path},
              AsInput(addresses));
  Agreement agreement = {addresses.size()};
  for (size_t i = 0; i < addresses.size(); ++i) {
    Places expected = ReadChain(answers);
    Places ours = found.at(i).empty() ? Places(1) : found[i];
    agreement.with_line += expected.at(0).line != 0;
    agreement.with_inlining += expected.size() > 1;
    for (size_t j = 0; j < std::min(ours.size(), expected.size()); ++j) {
      ours[j].discriminator = 0;
      if (WithoutDoubledFolder(expected[j].file) == ours[j].file)
        expected[j].file = ours[j].file;
    }
    if (AreAliases(symbols, ours.back().function, expected.back().function))
      expected.back().function = ours.back().function;
    agreement.agreed += ours == expected;
    agreement.with_wrong_line +=
        ours[0].line != 0 &&
        (ours[0].line != expected[0].line || ours[0].file != expected[0].file);
    if (ours != expected && i + 1 - agreement.agreed <= kMaxShown) {
      agreement.first_differences += AsInput({addresses[i]}) + "  ours:\n" +
                                     Describe(ours) + "  LLVM's:\n" +
                                     Describe(expected);
    }
  }
  return agreement;
}

std::string LibcPath() {
  Dl_info info = {};
  dladdr(gnu_get_libc_version(), &info);
  return info.dli_fname;
}

std::string DebugFileOf(const std::string& path) {
  const std::string notes = LinesOf({"readelf", "--notes", path}).str();
  const size_t start = notes.find("Build ID: ") + 10;
  const std::string id = notes.substr(start, notes.find('\n', start) - start);
  return AbsolutePath("/usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" +
                      id.substr(2) + ".debug");
}

}  // namespace unspool::test
