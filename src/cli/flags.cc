#include "cli/flags.h"

#include <CLI/CLI.hpp>

namespace octavo {
namespace {

CLI::Option* checked_as(const FlagValue& value, CLI::Option* flag) {
  // An empty value is usually a shell variable that was never set.
  flag->check([](const std::string& text) { return text.empty() ? "the value is empty" : ""; });
  if (value.check) flag->transform(CLI::Validator(value.check, ""));
  if (!value.choices.empty()) flag->check(CLI::IsMember(value.choices));
  return flag;
}

template <class T>
CLI::Option* add_flag(CLI::App& command, const Setting& setting, T& option) {
  std::string usual = setting.usual;
  if constexpr (std::is_same_v<T, bool>) {
    if (setting.value.shown.empty()) return command.add_flag(setting.flag, option, setting.help);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    if (usual.empty()) usual = fmt::to_string(option);
  }
  return checked_as(setting.value, command.add_option(setting.flag, option))
      ->option_text(setting.value.shown)
      ->description(usual.empty() ? setting.help
                                  : fmt::format("{} [default: {}]", setting.help, usual));
}

void require_what_is_needed(const CLI::App& command, const SettingList& settings) {
  const auto is_given = [&](const std::string& flag) { return command.count(flag) > 0; };
  for (const Setting& setting : settings) {
    if (setting.needs.empty() || !is_given(setting.flag) ||
        std::ranges::any_of(setting.needs, is_given)) {
      continue;
    }
    throw CLI::RequiresError(setting.flag, fmt::to_string(fmt::join(setting.needs, " or ")));
  }
}

}  // namespace

void add_flags(CLI::App& command, const SettingList& settings) {
  for (const Setting& setting : settings) {
    CLI::Option* flag = std::visit(
        [&](auto* option) { return add_flag(command, setting, *option); }, setting.option);
    flag->group(setting.heading)->required(setting.is_required);
    if (setting.list != ListForm::kAny) flag->allow_extra_args(false);
    if (setting.list == ListForm::kOnce) {
      flag->multi_option_policy(CLI::MultiOptionPolicy::Throw)->expected(1);
    }
    if (!setting.excludes.empty()) flag->excludes(setting.excludes);
  }
  command.parse_complete_callback(
      [&command, settings] { require_what_is_needed(command, settings); });
}

void add_paths(CLI::App& command, const std::string& name, Paths& paths, const std::string& help) {
  checked_as(value::path(name), command.add_option(name, paths, help))->required();
}

// Its value is shown as N[,N..]. One that may be repeated, as --lora-targets, needs no commas.
bool takes_commas(const CLI::Option& flag) {
  return flag.get_option_text().ends_with("..]") && flag.get_expected_max() == 1;
}

}  // namespace octavo
