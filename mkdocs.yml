site_name: frametree
site_description: One readable, trustworthy decision tree from a raw dataframe
nav:
  - Home: index.md
  - Start:
      - Tutorial: tutorial.md
      - Which function for what: which.md
      - Coming from other trees: coming-from.md
  - Answer a question:
      - Read a tree: read.md
      - Explore the data: explore.md
      - Why did it move?: change.md
      - Where does my model fail?: model-errors.md
      - Churn and survival: survival.md
      - Experiments: experiments.md
      - Rates: rates.md
      - Quantiles: quantiles.md
      - Ordered answers: ordered.md
      - A line in each leaf: linear.md
  - Check and refine:
      - Judge a tree: judge.md
      - Repeated rows and time: units.md
      - Size and steer a tree: pruning.md
  - Hand it over:
      - The report: report.md
      - Text and pictures: pictures.md
      - SQL and Polars: exports.md
  - With other tools:
      - Large sources and Spark: beyond-memory.md
      - scikit-learn: sklearn.md
      - Hypothesis: testing.md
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
