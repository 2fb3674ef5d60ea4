"""Every argument that transformers' TrainingArguments has is one that Octavo knows."""

from transformers import TrainingArguments

from harness import TINY, TRAIN, VALID, Run, octavo


def test_trainers_own_file_of_arguments_is_a_config(tmp_path):
    arguments = TrainingArguments(
        output_dir=str(tmp_path / "run"),
        per_device_train_batch_size=10,
        gradient_accumulation_steps=4,
        num_train_epochs=2,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        use_cpu=True,
    )
    (tmp_path / "arguments.json").write_text(arguments.to_json_string())
    octavo("train", config=tmp_path / "arguments.json", model=TINY, train=TRAIN, valid=VALID)
    settings = Run(tmp_path / "run", "").events("start")[0]["settings"]
    keys = ("batch_size", "steps", "learning_rate", "warmup_steps", "weight_decay", "best_by")
    assert [settings[key] for key in keys] == [40, 12, 5e-5, 0, 0, "loss"]

    for name, value in arguments.to_dict().items():
        if value is None or value == []:
            assert "is not a flag" not in octavo("train", f"--{name}=0", status=2).stderr
