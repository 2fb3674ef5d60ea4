#include "export/export.h"

#include "base/folder.h"
#include "base/privacy.h"
#include "export/comparison.h"
#include "export/model_graph.h"
#include "export/onnx_runtime.h"
#include "export/out_folder.h"
#include "export/source.h"
#include "job/export_record.h"
#include "job/reading.h"
#include "models/peft.h"
#include "text/tokenizer_config.h"

namespace octavo {
namespace {

constexpr double kTolerance = 1e-4;

// What `predict` does before and after the graph, and a user has to do too.
Names left_to_the_user(const TaskSpec& task, const Truncation& truncation) {
  Names notes;
  if (!task.thresholds.empty()) {
    notes.emplace_back(
        "`octavo predict` decides by thresholds, which config.json has under octavo.thresholds");
  }
  if (truncation.has_windows()) {
    notes.push_back(fmt::format(
        "the graph reads one window; `octavo predict` averages the logits of windows of up to {} "
        "tokens, which overlap by at least {}",
        truncation.max_length, truncation.stride));
  } else if (truncation.cut == Cut::kMiddle) {
    notes.push_back(
        fmt::format("`octavo predict` cuts a text of over {} tokens in its middle, and the "
                    "tokenizer at its end",
                    truncation.max_length));
  }
  return notes;
}

// Without what tells of the source's files.
Json exported_config(const TrainedModel& model, const Truncation& truncation) {
  Json config = without_private_members(model.base.config_json);
  Json& ours = config["octavo"];
  ours["max_length"] = truncation.max_length;
  if (!model.task.thresholds.empty()) ours["thresholds"] = model.task.thresholds;
  if (model.task.is_binary()) ours["positive"] = model.task.positive;
  for (const char* key : {"checksum", "files", "adapter", "rescaling", kBaseFingerprint}) {
    ours.erase(key);
  }
  return config;
}

// With these files, transformers gives the graph's inputs and no others.
void write_tokenizer(const TrainedModel& model, const Truncation& truncation,
                     const fs::path& folder) {
  save_tokenizer(model.base.tokenizer, model.base.tokenizer_files, truncation.max_length,
                 truncation.cut, folder, /*model_has_types=*/true);
  Json config = read_json(folder / kTokenizerConfigFile);
  config["model_input_names"] = input_names(model);
  write_json(folder / kTokenizerConfigFile, config);
  HeadMetadata trained = model.trained;
  trained.max_length = truncation.max_length;
  trained.write_beside(folder, model.config);
}

// The model's own card, if Octavo has written that, and then how to call the graph.
std::string exported_card(const TrainedModel& model, const Json& result, const Names& notes) {
  const fs::path own = model.base.files.folder() / kCardFile;
  std::string card = ExportRecord(own.parent_path()).vouches_for(own)
                         ? std::string(MappedFile(own).bytes())
                         : fmt::format("---\npipeline_tag: {}\n---\n\n# {} for the task `{}`\n",
                                       model.task.info->pipeline, model.config.family->class_name,
                                       model.task.info->name);
  card += "\n## ONNX\n\nExported with Octavo " OCTAVO_VERSION ".\n\n";
  for (const auto& item : result.items()) {
    card += fmt::format("    {}: {}\n", item.key(), to_line(item.value()));
  }
  for (const std::string& note : notes) card += fmt::format("\n**Note:** {}.\n", note);
  return card;
}

Json shapes_of_ports(const std::vector<onnx::Port>& ports) {
  Json shapes;
  for (const onnx::Port& port : ports) {
    for (const onnx::Axis& axis : port.axes) {
      shapes[port.name].push_back(axis.size > 0 ? Json(axis.size) : Json(axis.name));
    }
  }
  return shapes;
}

// Writes the graph, and tells how it compares with the model.
Json write_checked(const fs::path& path, const TrainedModel& model, const Probe& probe,
                   const ExportOptions& options) {
  const onnx::Graph graph = model_graph(model);
  graph.write(path, model.weights, options.has_external_data);
  const double difference = probe.difference(path);
  if (difference > kTolerance) {
    throw Error(
        "in ONNX Runtime, the export differs from `predict` by {:.2g}, which is over {}\n"
        "nothing was written; upgrade onnxruntime, and if that does not help, report it as a bug",
        difference, kTolerance);
  }
  Json result{{"inputs", shapes_of_ports(graph.inputs())},
              {"outputs", shapes_of_ports(graph.outputs())},
              {"difference", difference}};
  if (options.quantize == "none") return result;

  quantize_in_onnx_runtime(path, options.has_external_data);
  const double rounded = probe.difference(path);
  if (std::isinf(rounded)) {
    throw Error("in int8, the model's output is not finite\nleave out --quantize");
  }
  result.update({{"quantize", options.quantize}, {"quantized_difference", rounded}});
  return result;
}

}  // namespace

Json export_onnx(ExportOptions options, const Events& events) {
  const ModelSource source = one_source(options.model, events);
  options.models = {source.name};
  const TrainedModel model(source, options, events);
  const Truncation truncation = choose_truncation(model.base, model.form(), options, model.trained);
  OutFolder out(options.out, options.overwrites);

  // An accelerator would round more than the graph does.
  options.devices = {.platform = "cpu", .precision = "fp32"};
  Session session(options, events);
  std::optional<FilePass> scored;
  if (!options.data.empty()) scored.emplace(options, Need::kYes, "", session);

  const fs::path graph = out.draft() / kGraphFile;
  Json result =
      write_checked(graph, model, Probe(model, truncation.max_length, options, session), options);
  if (scored) {
    result["metrics"] = compare_metrics(*scored, model.config, truncation.window(), graph);
  } else if (options.quantize != "none") {
    events.note("int8 changes the outputs; to see what that costs, pass labelled rows as --data");
  }

  const Names notes = left_to_the_user(model.task, truncation);
  write_tokenizer(model, truncation, out.draft());
  write_file(out.draft() / kCardFile, exported_card(model, result, notes));
  Json all{{"model", (options.out / kGraphFile).string()},
           {"bytes", bytes_under(graph) + bytes_under(onnx::second_file(graph))}};
  all.update(result);
  out.commit(exported_config(model, truncation));
  for (const std::string& note : notes) events.note(note);
  return all;
}

}  // namespace octavo
