#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <numeric>

#include "base/error.h"
#include "base/lists.h"
#include "base/system.h"
#include "cli/flags.h"

namespace octavo {
namespace {

// Levenshtein's.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t changed = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({changed, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// As "lr" and "learning" do "learning-rate".
bool shortens(std::string_view part, std::string_view whole) {
  std::string initials;
  for (const std::string& word : split_at(whole, "-")) initials += word[0];
  return part == initials || (part.size() > 2 && whole.starts_with(part));
}

class Resolver {
 public:
  explicit Resolver(const CLI::App& command) : command_(command) {}

  Arguments read(std::span<const std::string> words) const {
    Arguments arguments;
    for (size_t i = 0; i < words.size(); ++i) {
      const std::string& word = words[i];
      if (!word.starts_with("--") || word.starts_with("--=")) {
        arguments.push_back({.value = word});
        continue;
      }
      const size_t equals = word.find('=');
      const std::string origin = word.substr(0, equals);
      Argument argument = renamed({.name = dashed(origin.substr(2)), .origin = origin});
      if (equals != word.npos) {
        argument.value = word.substr(equals + 1);
      } else if (i + 1 < words.size() && is_value_of(argument, words[i + 1])) {
        argument.value = words[++i];
      }
      arguments.push_back(argument);
      // The rest of a list must not fall to the flag before one that is going to be replaced.
      const bool is_list =
          !declares(argument.name) || (argument.name == "config" && !takes_files());
      while (is_list && i + 1 < words.size() && !words[i + 1].starts_with("--")) {
        arguments.push_back({argument.name, words[++i], origin});
      }
    }
    return arguments;
  }

  // What is typed overrides every file, and a later file an earlier one.
  Arguments with_configs(Arguments arguments) const {
    if (find("config") == nullptr) return arguments;
    const auto is_config = [](const Argument& a) { return a.name == "config" && a.value; };
    Arguments files;
    std::copy_if(arguments.rbegin(), arguments.rend(), std::back_inserter(files), is_config);
    std::erase_if(arguments, is_config);
    for (const Argument& file : files) {
      const Arguments above = arguments;
      for (const Argument& written : read_config(expand_home(*file.value))) {
        if (is_config(written)) {
          throw InputError("{} names another file\nrepeat --config instead", written.origin);
        }
        const Argument argument = renamed(written);
        if (is_overridden(argument, above)) continue;
        const CLI::Option* flag = find(argument.name);
        const bool goes_on = !arguments.empty() && arguments.back().name == argument.name;
        if (goes_on && flag != nullptr && takes_commas(*flag)) {
          *arguments.back().value += "," + *argument.value;
        } else {
          arguments.push_back(argument);
        }
      }
    }
    return arguments;
  }

  // A sweep may use Trainer's names, and one of models needs no --model.
  static Arguments with_sweeps(Arguments arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      std::optional<std::string>& text = arguments[i].value;
      const size_t equals = text ? text->find('=') : std::string::npos;
      if (arguments[i].name != "sweep" || equals == std::string::npos) continue;
      const std::string name = renamed({.name = dashed(text->substr(0, equals))}).name;
      const Names values = split_at(text->substr(equals + 1), ",");
      text->replace(0, equals, name);
      if (name == "model" && !values.empty() &&
          std::ranges::count(arguments, name, &Argument::name) == 0) {
        arguments.push_back({name, values[0], "--sweep"});
      }
    }
    return arguments;
  }

  Arguments checked(const Arguments& arguments) const {
    Arguments kept;
    for (const Argument& argument : arguments) {
      const auto spelled =
          argument.name.empty() ? argument : as_declared(argument, declared(argument));
      if (spelled) kept.push_back(*spelled);
    }
    return kept;
  }

  bool declares(const std::string& name) const { return find(name) != nullptr; }

 private:
  static bool is_switch(const CLI::Option& flag) { return flag.get_expected_min() == 0; }

  bool takes_files() const {
    return std::ranges::any_of(command_.get_options(), &CLI::Option::get_positional);
  }

  // With a truth as the flag spells it. A switch that is off is left out.
  static std::optional<Argument> as_declared(Argument argument, const CLI::Option& flag) {
    const auto truth = parse_truth(argument.value.value_or(""));
    if (is_switch(flag) && argument.value && !truth) {
      throw InputError("{} is {}\ngive it true or false", argument.origin, quote(*argument.value));
    }
    if (!truth) return argument;
    if (is_switch(flag) && !*truth) return std::nullopt;
    if (is_switch(flag)) argument.value.reset();
    if (flag.get_option_text().ends_with("on|off")) argument.value = *truth ? "on" : "off";
    if (flag.get_option_text().ends_with("yes|no")) argument.value = *truth ? "yes" : "no";
    return argument;
  }

  const CLI::Option* find(const std::string& name) const {
    return command_.get_option_no_throw("--" + name);
  }

  const CLI::Option& declared(const Argument& argument) const {
    if (const CLI::Option* flag = find(argument.name)) return *flag;
    std::vector<std::string> names;
    for (const CLI::Option* flag : command_.get_options()) {
      names = concat({names, flag->get_lnames()});
    }
    const CLI::App* program = command_.get_parent();
    const std::string usage =
        (program != nullptr ? program->get_name() + " " : "") + command_.get_name();
    std::string hint = suggestion(argument.name, names, "--");
    if (hint.empty() && declares("train")) hint = suggestion(argument.name, trainer_names(), "--");
    throw InputError("{} is not a flag of `{}`\n{}see `{} --help`", argument.origin, usage, hint,
                     usage);
  }

  // Trainer's switches may have a value, and Octavo's then do too.
  bool is_value_of(const Argument& argument, const std::string& word) const {
    const CLI::Option* flag = find(argument.name);
    if (flag == nullptr) return !word.starts_with("--");
    return !is_switch(*flag) || parse_truth(word);
  }

  bool is_overridden(const Argument& argument, const Arguments& above) const {
    const CLI::Option* flag = find(argument.name);
    return std::ranges::any_of(above, [&](const Argument& other) {
      const auto is_other = [&](const CLI::Option* rival) { return rival == find(other.name); };
      return other.name == argument.name || displaces(other, argument) ||
             (flag != nullptr && std::ranges::any_of(flag->get_excludes(), is_other));
    });
  }

  const CLI::App& command_;
};

}  // namespace

Arguments resolve_arguments(const CLI::App& command, std::span<const std::string> words,
                            std::vector<std::string>& notes) {
  const Resolver resolver(command);
  const auto declares = [&](const std::string& name) { return resolver.declares(name); };
  const size_t flags = std::ranges::find(words, "--") - words.begin();
  Arguments arguments = resolver.checked(translate_trainer(
      Resolver::with_sweeps(resolver.with_configs(resolver.read(words.first(flags)))), declares,
      notes));
  for (const std::string& rest : words.subspan(flags)) arguments.push_back({.value = rest});
  return arguments;
}

std::vector<std::string> to_words(const Arguments& arguments) {
  std::vector<std::string> words;
  for (const Argument& argument : arguments) {
    if (!argument.name.empty()) words.push_back("--" + argument.name);
    if (argument.value) words.push_back(*argument.value);
  }
  return words;
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& names,
                       std::string_view prefix) {
  const std::string lower = ascii_lower(typed);
  const auto distance = [&](const std::string& name) { return edit_distance(lower, dashed(name)); };
  auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || distance(*nearest) > std::min<size_t>(3, (lower.size() + 2) / 3)) {
    nearest = std::ranges::find_if(names, [&](const std::string& name) {
      return shortens(lower, dashed(name)) || lower.starts_with(name);
    });
  }
  return nearest == names.end() ? "" : fmt::format("did you mean {}{}?\n", prefix, *nearest);
}

}  // namespace octavo
