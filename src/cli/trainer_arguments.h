// The arguments of transformers' Trainer and of its example scripts. Each is mapped, ignored with a
// note, or refused with what to do instead.
#pragma once

#include <functional>

#include "cli/setting.h"

namespace octavo {

// With Octavo's name, where only the name differs.
Setting renamed(Setting setting);

// Whether `setting` decides, under another name, what `other` would.
bool displaces(const Setting& setting, const Setting& other);

// Takes out the others. `declares` tells whether the command has a flag.
Settings translate_trainer(Settings settings, const std::function<bool(std::string)>& declares,
                           std::vector<std::string>& notes);

// All of them, as Trainer spells them.
std::vector<std::string> trainer_names();

}  // namespace octavo
