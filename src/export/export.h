// `octavo export`, as a function.
#pragma once

#include "base/events.h"
#include "job/options.h"

namespace octavo {

struct ExportOptions : InferenceOptions {
  std::string model, format = "onnx", quantize = "none";
  fs::path out;
  bool has_external_data = false, overwrites = false;

  SettingList export_settings() {
    const SettingList own =
        under("Export",
              {{.flag = "--model",
                .option = &model,
                .value = value::path("M"),
                .help = "A name on the Hub, or a folder",
                .is_required = true},
               {.flag = "--format",
                .option = &format,
                .value = value::one_of({"onnx"}),
                .help = "That of the graph"},
               {.flag = "--quantize",
                .option = &quantize,
                .value = value::one_of({"none", "int8"}),
                .help = "With int8, the file is a quarter of the size, and a CPU runs it sooner"},
               {.flag = "--external-data",
                .option = &has_external_data,
                .help = "Put the weights in model.onnx_data, as is done anyway beyond 2 GB"},
               {.flag = "--out",
                .option = &out,
                .value = value::path("DIR"),
                .help = "A new or empty folder, for model.onnx, the tokenizer and the config",
                .is_required = true},
               {.flag = "--overwrite",
                .option = &overwrites,
                .help = "Replace the export that --out holds"}});
    const SettingList files =
        under("Data", {{.flag = "--data",
                        .option = &data,
                        .value = value::path("FILE"),
                        .help = "Labelled rows, on which to compare the metrics; it may repeat",
                        .usual = "none"}});
    return concat({own, files, data_settings(/*is_training=*/false), reading_settings(reading)});
  }
};

// Writes the folder, once ONNX Runtime has given the model's own outputs with it. Returns what
// docs/outputs.md describes.
Json export_onnx(ExportOptions options, const Events& events);

}  // namespace octavo
