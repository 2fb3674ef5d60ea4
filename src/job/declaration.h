// How a setting is declared. Its flag and help, its Python keyword and config key, its place in
// run.json and its check at a resume all follow from that one declaration, in job/options.h.
#pragma once

#include <functional>
#include <variant>

#include "base/json.h"
#include "base/lists.h"

namespace octavo {

using Paths = std::vector<fs::path>;  // The files of one split.

// What may be given to a flag.
struct FlagValue {
  std::string shown;  // In the help, such as N. A switch has none.
  // Gives a complaint, or an empty text. It may put what was typed into its plain form.
  std::function<std::string(std::string& typed)> check;
  Names choices;
};

namespace value {

extern const FlagValue kCount;  // From 1.
extern const FlagValue kSize;   // From 0.
extern const FlagValue kWhole;  // From 0, with no limit.
extern const FlagValue kNumber;
extern const FlagValue kNotNegative, kPositive;
extern const FlagValue kRate;    // [0, 1)
extern const FlagValue kShare;   // (0, 1)
extern const FlagValue kFactor;  // (0, 1]
// [0, 1]
extern const FlagValue kProportion;
extern const FlagValue kEpochs, kWarmup, kDuration, kSeparator, kColumn, kOnOrOff, kAutoOrCount;

FlagValue path(std::string shown);
FlagValue one_of(const Names& choices);
FlagValue task();

}  // namespace value

// What a run keeps of a setting.
enum class Record {
  // It decides the result, so run.json has it and a resume must repeat it. At its default it is
  // null, as it is in the runs that were stored before it existed. So that default must not change.
  kUnlessDefault,
  kAlways,       // The same, and at its default too.
  kUncompared,   // run.json has it, but a resume compares what it comes to: see job/identity.cc.
  kSameOnHosts,  // A resume may change it, but all hosts must have the same.
  kNever,
};

// How a flag whose option is a list is given its values.
enum class ListForm { kAny, kOneEachTime, kOnce };

struct Setting {
  using Option = std::variant<bool*, int64_t*, uint64_t*, double*, std::string*, fs::path*, Names*,
                              Paths*, std::optional<bool>*, std::optional<int>*,
                              std::optional<int64_t>*, std::optional<double>*>;

  std::string flag;
  Option option;
  FlagValue value;
  std::string help;
  std::string usual;  // Its default in words, where the option's own value does not tell it.
  Record record = Record::kUnlessDefault;

  bool is_required = false;
  ListForm list = ListForm::kAny;
  bool is_per_task = false;    // Only the tasks whose TaskInfo lists it take it.
  bool is_incidental = false;  // It only says where a run goes, or how it is followed.
  bool is_sweepable = false;   // Runs that differ in it are still scored on the same labels.
  Names needs;                 // One of these flags.
  std::string excludes;
  std::string heading;

  std::string key() const;  // As "max_length" is for --max-length.
  Json json() const;        // The option's value, or null if it is empty.
  // Gives the option a value as it is typed. Returns a complaint, or an empty text.
  std::string assign(std::string typed) const;
};

using SettingList = std::vector<Setting>;

// Puts them under a heading of the help.
SettingList under(const std::string& heading, SettingList settings);
// For those of which no run keeps anything.
SettingList unrecorded(SettingList settings);
SettingList sweepable(SettingList settings);

inline SettingList without(SettingList settings, const Names& flags) {
  std::erase_if(settings,
                [&](const Setting& one) { return std::ranges::count(flags, one.flag) > 0; });
  return settings;
}

}  // namespace octavo
