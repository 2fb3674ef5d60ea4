// Scripts for the shells, from the same list of flags as the help.
#include "cli/commands.h"

namespace octavo {
namespace {

// The same function serves zsh, which has bash's way of completing too. Where it offers nothing,
// the shell offers files.
constexpr std::string_view kScript = R"script({0}_octavo_complete() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} offer=
  if [[ $COMP_CWORD == 1 ]]; then
    offer='{2}'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{3}    esac
  else
    case "${{COMP_WORDS[1]}} $before" in
{4}    esac
  fi
  COMPREPLY=($(compgen -W "$offer" -- "$word"))
}}
complete -o default -F _octavo_complete {1})script";

constexpr std::string_view kZshPrelude =
    "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\n"
    "autoload -Uz bashcompinit && bashcompinit\n";

}  // namespace

std::string completion_script(std::string_view shell, const std::string& program,
                              const Json& described) {
  const auto branch = [](const std::string& pattern, const Names& words) {
    return fmt::format("      '{}') offer='{}' ;;\n", pattern, fmt::join(words, " "));
  };
  Names commands;
  std::string flags, values;
  for (const auto& command : described.at("commands").items()) {
    commands.push_back(command.key());
    Names names{"--help"};
    for (const Json& flag : command.value()) {
      names.push_back("--" + flag.at("name").get<std::string>());
      if (const auto choices = member<Names>(flag, "choices")) {
        values += branch(command.key() + " " + names.back(), *choices);
      }
      if (flag.at("value") == "on|off") {
        values += branch(command.key() + " " + names.back(), {"on", "off"});
      }
    }
    flags += branch(command.key(), names);
  }
  return fmt::format(kScript, shell == "zsh" ? kZshPrelude : "",
                     fs::path(program).filename().string(), fmt::join(commands, " "), flags,
                     values);
}

}  // namespace octavo
