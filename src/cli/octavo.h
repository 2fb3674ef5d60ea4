// The one header that a program of your own includes. docs/library.md lists what it may use.
#pragma once

#include "cli/program.h"
#include "predict/loaded_model.h"
#include "train/training.h"

#ifdef OCTAVO_HOME  // The CMake package says where it has installed the CPU plugin.
inline const bool kOctavoHasHome = octavo::detail::use_home(OCTAVO_HOME);
#endif
