#include "cli/inspect/reports.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "base/text/escaping.h"
#include "cli/inspect/cfi_check.h"
#include "cli/inspect/coverage.h"
#include "cli/terminal.h"

namespace unspool::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kMethodKeys[kMethodCount] = {
    "frame_pointer", "table", "full_cfi", "analysis_only", "malformed_cfi"};

// A JSON number would lose the low bits in many readers.
std::string Hex(uint64_t address) { return absl::StrFormat("0x%x", address); }

double Share(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100.0 * part / whole;
}

FileReport StartReport(const Subject& subject, const char* format) {
  const std::string build_id =
      absl::BytesToHexString(subject.binary.file().build_id());
  return {{{"format", format},
           {"version", 1},
           {"file", subject.binary.file().path()},
           {"build_id", build_id}},
          Escaped(subject.binary.file().path()) +
              (build_id.empty() ? "" : ", build ID " + build_id) + "\n"};
}

void AddNotes(const std::vector<std::string>& notes, FileReport* report) {
  report->json["notes"] = notes;
  if (!notes.empty()) report->text += "\n";
  for (const std::string& note : notes) report->text += note + "\n";
}

std::vector<std::string> AdviceOn(const Subject& subject) {
  const Binary& binary = subject.binary;
  const elf::Image& image = binary.file().image();
  std::vector<std::string> notes = subject.rules.damage();
  if (binary.has_compressed_debug_frame())
    notes.emplace_back(
        ".debug_frame is compressed, so it is not used. Link with "
        "--compress-debug-sections=none, or in Go with "
        "-ldflags=-compressdwarf=false.");
  if (image.header().e_type == ET_REL) return notes;
  if (std::ranges::any_of(binary.cfi(), [](const auto& cfi) {
        return cfi->search_table == nullptr || cfi->search_table->size() == 0;
      }))
    notes.emplace_back(
        "Some CFI has no search table, so each new address is slow until "
        "unspool_prepare is called.");
  if (binary.file().build_id().empty() && image.header().e_type == ET_DYN &&
      !image.FindSegment(PT_INTERP))
    notes.emplace_back(
        "It has no build ID, so after dlopen it gets no table and no cached "
        "rules. Link with -Wl,--build-id.");
  return notes;
}

Json ListingAsJson(const std::vector<ListedInstruction>& listing) {
  Json lines = Json::array();
  for (const ListedInstruction& line : listing)
    lines.push_back({{"address", Hex(line.address)},
                     {"text", line.text},
                     {"way", kMethodKeys[static_cast<int>(line.method)]},
                     {"rule", line.rule}});
  return lines;
}

std::string PlaceOf(const Subject& subject, uint64_t address) {
  const Function* function = FunctionAt(subject.functions, address);
  if (function == nullptr) return Hex(address);
  return absl::StrFormat("%s+0x%x", function->Title(),
                         address - function->code.start);
}

// With `address`, only the instructions around it.
void AddListing(const Subject& subject, const Function& function,
                std::optional<uint64_t> address, FileReport* report) {
  constexpr size_t kContext = 8;
  std::vector<uint64_t> starts;
  for (uint64_t next = function.code.start; next < function.code.end;
       next += InstructionSize(subject.binary, next))
    starts.push_back(next);
  uint64_t marked = 0;
  if (address) {
    const size_t index =
        std::ranges::upper_bound(starts, *address) - starts.begin() - 1;
    marked = starts[index];
    starts.resize(std::min(starts.size(), index + kContext + 1));
    starts.erase(starts.begin(),
                 starts.begin() + (index - std::min(index, kContext)));
  }
  std::vector<ListedInstruction> listing;
  listing.reserve(starts.size());
  for (const uint64_t start : starts)
    listing.push_back(ListInstruction(subject.binary, subject.rules, start));
  report->json["functions"].push_back(
      {{"name", function.Title()},
       {"address", Hex(function.code.start)},
       {"instructions", ListingAsJson(listing)}});
  report->text +=
      "\n" + Escaped(address ? PlaceOf(subject, *address) : function.Title()) +
      ":\n" + FormatListing(listing, marked);
}

std::optional<uint64_t> ParseAddress(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  uint64_t address = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), address, 16);
  return error == std::errc() && end == text.data() + text.size()
             ? std::optional(address)
             : std::nullopt;
}

void AddDisagreement(const Subject& subject, const Disagreement& found,
                     FileReport* report) {
  std::vector<uint64_t> addresses = found.path;
  addresses.push_back(found.address);
  const Function* function = FunctionAt(subject.functions, found.address);
  for (int after = 0; after < 2 && function != nullptr; ++after) {
    const uint64_t next =
        addresses.back() + InstructionSize(subject.binary, addresses.back());
    if (function->code.Contains(next)) addresses.push_back(next);
  }
  std::vector<ListedInstruction> listing;
  listing.reserve(addresses.size());
  for (const uint64_t address : addresses)
    listing.push_back(ListInstruction(subject.binary, subject.rules, address));
  report->json["disagreements"].push_back(
      {{"function", function != nullptr ? function->Title() : ""},
       {"address", Hex(found.address)},
       {"subject", found.subject},
       {"declared", found.declared},
       {"computed", found.computed},
       {"instructions", ListingAsJson(listing)}});
  absl::StrAppendFormat(
      &report->text,
      "\n%s: wrong rule for %s\n%s   declared: %s\n   computed: %s\n",
      Escaped(PlaceOf(subject, found.address)), found.subject,
      FormatListing(listing, found.address), found.declared, found.computed);
}

}  // namespace

FileReport ReportCoverage(const Subject& subject) {
  const Coverage coverage = MeasureCoverage(subject.binary, subject.rules,
                                            subject.functions, subject.filter);
  uint64_t total = 0;
  for (const uint64_t bytes : coverage.bytes) total += bytes;
  FileReport report = StartReport(subject, "unspool-coverage");
  report.json["function_count"] = coverage.function_count;
  report.json["code_bytes"] = total;
  absl::StrAppendFormat(&report.text,
                        "\n%d bytes of code in %d functions, unwound by:\n",
                        total, coverage.function_count);
  for (int method = 0; method < kMethodCount; ++method) {
    const uint64_t bytes = coverage.bytes[method];
    report.json["bytes_by_way"][kMethodKeys[method]] = bytes;
    if (bytes != 0 || Method(method) != Method::kMalformedCfi)
      absl::StrAppendFormat(&report.text, "  %-13s %6.2f%% %10d\n",
                            NameOf(Method(method)), Share(bytes, total), bytes);
  }
  report.json["table"] = {{"bytes", subject.rules.table_size()},
                          {"rows", subject.rules.table_rows()}};
  absl::StrAppendFormat(
      &report.text, "\nThe table of the whole file has %d rows in %d bytes.\n",
      subject.rules.table_rows(), subject.rules.table_size());
  AddNotes(AdviceOn(subject), &report);

  report.json["without_cfi"] = Json::array();
  if (!coverage.without_cfi.empty())
    absl::StrAppendFormat(
        &report.text, "\nFunctions with no CFI (%d):\n  %-12s %8s  %-16s %s\n",
        coverage.without_cfi.size(), "address", "bytes", "analysis solves",
        "name");
  for (const auto& [function, bytes, tried, solved] : coverage.without_cfi) {
    const std::string name = function.symbol.empty() ? "" : function.Title();
    report.json["without_cfi"].push_back({{"name", name},
                                          {"address", Hex(function.code.start)},
                                          {"bytes", bytes},
                                          {"instructions_tried", tried},
                                          {"instructions_solved", solved}});
    absl::StrAppendFormat(&report.text, "  %-12s %8d  %-16s %s\n",
                          Hex(function.code.start), bytes,
                          absl::StrFormat("%d of %d", solved, tried),
                          name.empty() ? "(no symbol)" : Escaped(name));
  }
  return report;
}

absl::StatusOr<FileReport> ReportRulesAt(const Subject& subject,
                                         const std::string& place) {
  FileReport report = StartReport(subject, "unspool-rules");
  const std::vector<uint64_t> aliased =
      subject.binary.symbols().AddressesOf(place);
  for (const Function& function : subject.functions) {
    const std::string title = function.symbol.empty() ? "" : function.Title();
    if (std::ranges::binary_search(aliased, function.code.start) ||
        title == place || title.starts_with(place + "("))
      AddListing(subject, function, std::nullopt, &report);
  }
  if (report.json.contains("functions")) return report;

  const std::string file = "'" + subject.binary.file().path() + "'";
  const std::optional<uint64_t> address = ParseAddress(place);
  if (!address)
    return absl::NotFoundError(file + " has no function named '" + place + "'");
  const Function* function = FunctionAt(subject.functions, *address);
  if (function == nullptr)
    return absl::NotFoundError(
        file + " has no code at " + Hex(*address) +
        ". Give the offset that a report shows, not an address in memory");
  AddListing(subject, *function, address, &report);
  return report;
}

absl::StatusOr<FileReport> ReportDisagreements(const Subject& subject) {
  CheckResult result;
  uint64_t fde_count = 0;
  for (const AddressRange fde : subject.rules.fdes()) {
    // That of a signal trampoline starts a byte early.
    const Function* function =
        FunctionAt(subject.functions, fde.start + (fde.size() > 1));
    if (function == nullptr || !function->IsChosenBy(subject.filter)) continue;
    ++fde_count;
    CheckFde(subject.binary, subject.rules, fde, &result);
  }
  std::vector<std::string> notes = subject.rules.damage();
  for (const DeclaredRules::Span& span : subject.rules.spans()) {
    const Function* function =
        subject.rules.rule(span).section == nullptr
            ? FunctionAt(subject.functions, span.code.start)
            : nullptr;
    if (function != nullptr && function->IsChosenBy(subject.filter))
      notes.push_back("The CFI is malformed from " +
                      Escaped(PlaceOf(subject, span.code.start)) + " on.");
  }

  FileReport report = StartReport(subject, "unspool-check");
  report.has_faults = !result.disagreements.empty() || !notes.empty();
  if (fde_count == 0 && !report.has_faults)
    return absl::NotFoundError("there is no CFI to check in '" +
                               subject.binary.file().path() +
                               "'; 'unspool inspect' tells more");
  report.json["fde_count"] = fde_count;
  report.json["instructions"] = {{"agree", result.agree},
                                 {"disagree", result.disagree},
                                 {"undecided", result.undecided}};
  report.json["disagreements"] = Json::array();
  std::ranges::stable_sort(result.disagreements, {}, &Disagreement::address);
  for (const Disagreement& found : result.disagreements)
    AddDisagreement(subject, found, &report);
  AddNotes(notes, &report);
  absl::StrAppendFormat(&report.text,
                        "\nDisagreements: %d, in %d FDEs checked. "
                        "Instructions: %d agree, %d disagree, %d undecided.\n",
                        result.disagreements.size(), fde_count, result.agree,
                        result.disagree, result.undecided);
  return report;
}

}  // namespace unspool::cli
