#include "cli/command.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>
#include <type_traits>

#include "cli/terminal.h"

namespace unspool::cli {
namespace {

constexpr int kHelpColumn = 28;

class Formatter : public CLI::Formatter {
 public:
  explicit Formatter(bool takes_program) : takes_program_(takes_program) {
    column_width(kHelpColumn);
  }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string usage = CLI::Formatter::make_usage(app, std::move(name));
    if (takes_program_) usage.insert(usage.size() - 1, " -- PROGRAM [ARGS...]");
    return usage;
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string value_name = option->get_type_name();
    return value_name.empty() ? "" : " " + value_name;
  }

 private:
  bool takes_program_;
};

void AddOption(CLI::App& app, const Option& option) {
  const auto add = [&]<typename Value>(Value* target) {
    if constexpr (std::is_same_v<Value, bool>) {
      return app.add_flag(option.names, *target, option.help);
    } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
      // With extra arguments, CLI11 would split a value such as "[a,b]".
      return app.add_option(option.names, *target, option.help)
          ->allow_extra_args(!option.names.starts_with('-'));
    } else {
      return app.add_option(option.names, *target, option.help)->take_last();
    }
  };
  const auto add_any = [&]<typename Target>(const Target& target) {
    if constexpr (std::is_same_v<Target, OptionalValue>) {
      // CLI11 gives a flag alone the value "true".
      return app.add_flag(option.names, *target.value, option.help)
          ->take_last()
          ->transform([implied = target.implied](const std::string& value) {
            return value == "true" ? implied : value;
          });
    } else {
      return add(target);
    }
  };
  std::visit(add_any, option.target)
      ->type_name(option.value_name)
      ->required(option.required);
}

CLI::App* AddSubcommand(CLI::App& app, const Usage& usage) {
  CLI::App* subcommand = app.add_subcommand(usage.name, usage.summary);
  subcommand->footer(usage.details);
  subcommand->formatter(std::make_shared<Formatter>(usage.program != nullptr));
  if (usage.summary.empty()) subcommand->group("");
  for (const Option& option : usage.options) AddOption(*subcommand, option);
  return subcommand;
}

// Whether the word after `word` is its value.
bool AwaitsValue(const CLI::App& app, const std::string& word) {
  const auto takes_value = [&](const std::string& name) {
    const CLI::Option* option = app.get_option_no_throw(name);
    return option != nullptr && option->get_items_expected_max() > 0;
  };
  if (word.starts_with("--")) return takes_value(word);
  for (size_t i = 1; i < word.size(); ++i) {
    if (takes_value({'-', word[i]})) return i + 1 == word.size();
  }
  return false;
}

// Moves the program's words out of reach of CLI11, which gives some a meaning.
std::vector<std::string> TakeProgram(const CLI::App& subcommand,
                                     std::vector<std::string>& arguments) {
  size_t end = 1;
  while (end < arguments.size() && arguments[end].starts_with('-') &&
         arguments[end] != "--") {
    end += AwaitsValue(subcommand, arguments[end]) ? 2 : 1;
  }
  if (end >= arguments.size()) return {};
  std::vector<std::string> program(
      arguments.begin() + end + (arguments[end] == "--"), arguments.end());
  arguments.resize(end);
  return program;
}

}  // namespace

int Dispatch(const std::vector<std::unique_ptr<Command>>& commands,
             const std::string& version, std::vector<std::string> arguments) {
  CLI::App app("Crash reports and profiles with true call stacks.", "unspool");
  app.formatter(std::make_shared<Formatter>(false));
  app.set_version_flag("--version", version);
  app.footer("'unspool SUBCOMMAND --help' tells more.");
  app.require_subcommand(0, 1);

  Command* chosen = nullptr;
  bool lacks_program = false;
  std::string name = "unspool";
  int usage_status = kExitBadUsage;
  const auto refuse = [&](const std::string& problem) {
    return Fail(problem + " (see '" + name + " --help')", usage_status);
  };
  std::vector<Usage> usages;
  usages.reserve(commands.size());
  for (const auto& command : commands) usages.push_back(command->Describe());
  const auto is_asked_for = [&](const Usage& usage) {
    return !arguments.empty() && arguments[0] == usage.name;
  };
  // The others take a millisecond to set up, and only the help needs them.
  const bool has_choice = std::ranges::any_of(usages, is_asked_for);
  for (size_t i = 0; i < commands.size(); ++i) {
    const Usage& usage = usages[i];
    if (has_choice && !is_asked_for(usage)) continue;
    const CLI::App* subcommand = AddSubcommand(app, usage);
    if (!has_choice) continue;
    chosen = commands[i].get();
    name += " " + usage.name;
    if (usage.program == nullptr) continue;
    // Any other could be the program's.
    usage_status = kExitOwnFailure;
    *usage.program = TakeProgram(*subcommand, arguments);
    lacks_program = usage.program->empty() && !usage.is_program_optional;
  }
  if (chosen == nullptr && !arguments.empty() &&
      !arguments[0].starts_with('-')) {
    return refuse("there is no subcommand '" + arguments[0] + "'");
  }

  try {
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::Error& error) {
    return refuse(error.what());
  }
  if (chosen == nullptr) {
    std::fputs(app.help().c_str(), stderr);
    return kExitBadUsage;
  }
  if (lacks_program) return refuse("no program is given");
  return FinishOutput(chosen->Run());
}

}  // namespace unspool::cli
