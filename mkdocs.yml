site_name: Octavo
site_dir: build/site
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
nav:
  - Contents: index.md
  - install.md
  - tutorial.md
  - Tasks: [classes.md, scores.md, questions.md, entities.md, choices.md, embeddings.md, masked-lm.md]
  - Training: [data.md, following.md, runs.md, folds.md, recipes.md, distillation.md]
  - Using a model: [predicting.md, export.md]
  - From code: [python.md, modules.md, trainer.md, library.md]
  - Hardware: [cloud.md, accelerators.md, hosts.md]
  - When it goes wrong: [troubleshooting.md]
  - Reference:
      [training.md, flags.md, models.md, outputs.md, checkpoint-format.md, performance.md, architecture.md]
