"""PEFT's LoraConfig as the program's options."""

from typing import Any

from octavo._errors import InputError

NAMES = {
    "r": "lora",
    "lora_alpha": "lora_alpha",
    "lora_dropout": "lora_dropout",
    "target_modules": "lora_targets",
}
# These say nothing of the adapters, and the head is always trained.
IGNORED = {"task_type", "inference_mode", "base_model_name_or_path", "revision", "peft_version"}
HEADS = {"classifier", "pre_classifier", "pooler", "score", "head", "qa_outputs"}


def lora_options(config: Any) -> dict[str, Any]:
    if getattr(config, "peft_type", None) != "LORA":
        raise InputError("peft_config is not a LoraConfig\npass one, or lora=8")
    given, usual = config.to_dict(), type(config)().to_dict()
    given["modules_to_save"] = [
        name for name in config.modules_to_save or () if HEADS.isdisjoint(name.split("."))
    ] or None
    for name, value in given.items():
        if value != usual[name] and name not in NAMES.keys() | IGNORED:
            raise InputError(
                f"Octavo does not take peft_config's {name} as {value!r}\n"
                "leave it out; it trains plain adapters and the head"
            )
    return {ours: given[theirs] for theirs, ours in NAMES.items()}
