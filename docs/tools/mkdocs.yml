site_name: ctd-jax
docs_dir: ..
site_dir: ../../build/site
exclude_docs: tools/
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false  # It would come from another site.
  navigation_depth: 2
hooks: [outside_links.py]
markdown_extensions:
  - tables
  - fenced_code
  - toc: {permalink: true}
not_in_nav: project/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Tutorials:
      - tutorials/mnist.md
      - tutorials/your-agents.md
      - tutorials/your-data.md
  - How-to guides:
      - how-to/runs.md
      - how-to/own-data.md
      - how-to/unlabelled.md
      - how-to/games.md
      - how-to/extending.md
      - how-to/populations.md
      - how-to/scale.md
      - how-to/compare.md
      - how-to/score.md
      - how-to/reproduce.md
      - how-to/gpu.md
      - how-to/egg.md
      - how-to/examples.md
  - Explanation:
      - explanation/method.md
      - explanation/recipes.md
      - explanation/naming.md
      - explanation/splits.md
      - explanation/beyond.md
      - explanation/roles.md
      - explanation/discovery.md
      - explanation/raven.md
      - explanation/architecture.md
  - Results:
      - results/paper.md
      - results/real-data.md
      - results/additions.md
      - results/no-labels.md
      - results/logical-concepts.md
      - results/task-and-talk.md
      - results/out-of-distribution.md
      - results/rule-raven.md
      - results/other-papers.md
      - results/performance.md
      - results/choices.md
  - Reference:
      - reference/commands.md
      - reference/config.md
      - reference/api.md
      - reference/metrics.md
      - reference/data-files.md
      - reference/inputs.md
      - reference/run-folder.md
      - reference/glossary.md
