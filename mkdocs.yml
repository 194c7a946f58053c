site_name: frametree
site_description: One readable, trustworthy decision tree from a raw dataframe
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How to:
      - Explore the data: explore.md
      - Read a tree: read.md
      - Judge a tree: judge.md
      - Hand over a report: report.md
      - Explain a change: change.md
      - Handle repeated rows and time: units.md
      - Size and steer a tree: pruning.md
      - Ask more questions: questions.md
      - Analyse an experiment: experiments.md
      - Time to an event: survival.md
      - Find medians and other quantiles: quantiles.md
      - Draw a tree: pictures.md
      - Export to SQL and Polars: exports.md
      - Fit beyond memory: beyond-memory.md
      - Use with scikit-learn: sklearn.md
      - Property-test an analysis: testing.md
      - Come from scikit-learn or rpart: coming-from.md
  - Reference:
      - Columns and rows: data.md
      - The node table: node-table.md
      - How a tree is built: splits.md
      - Statistics: statistics.md
      - Accuracy: accuracy.md
      - Speed: speed.md
      - Limits: limits.md
      - API: api.md
theme: readthedocs
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            docstring_options:
              warn_unknown_params: false
