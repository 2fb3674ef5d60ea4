// The commands that are not one call into the library.
#pragma once

#include "cli/flags.h"
#include "cli/output.h"

namespace octavo {

// Trains, with the listeners that write the run's folder. `introduce` emits their first events,
// and nothing may be emitted afterwards.
void train_and_print(const TrainOptions& options, const FrontOptions& front, Events& events,
                     const std::function<void()>& introduce);

// Reads a JSON string, or an array of two, from each line of standard input, and prints its ids and
// offsets. For a pair it prints the type ids too.
void tokenize_lines(const std::string& model, const Events& events);

void print_devices(const DeviceOptions& options, bool as_json);

// Writes one run's report, or a comparison of several, and prints its path. `out` may be empty.
void write_report(const std::vector<fs::path>& folders, fs::path out);

// Prints what the caches hold, perhaps after emptying them.
void manage_cache(bool clears, bool as_json);

}  // namespace octavo
