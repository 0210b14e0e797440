site_name: bimarkov
site_description: "Bivariate Markov processes: fit, filter, predict and simulate"
use_directory_urls: false # so that the pages also open as local files
hooks: [tools/site_hooks.py]
extra_css: [site.css]

theme:
  name: material
  font: false # the pages fetch nothing
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [tools/site_hooks.py]
            filters: # all but the first hide what only the layers above a model call
              - "!^_"
              - "!^(unchecked|with_free|structure|domains|domains_for|encode|encode_series|decoded|uniformised|links)$"
              - "!^(evidence|evidence_from|pool|tallies|start_in_time|start_at_jump|law_edges|laws|.*_findings)$"
              - "!^(by_constructor_name|emissions|floor|moments_about|origin|ranks|samples|sampled_every|spreads|take)$"
              - "!^(ahead_of|restored|snapshot|until_step|job|information|setting|starting_at)$"
              - "!^(require_ideal|several|with_values|columns|kinds)$"
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Overview: index.md
  - choosing.md
  - Tutorials:
      - first-fit.md
      - hidden.md
      - hmmlearn.md
      - ion-channels.md
      - spectrum.md
      - networks.md
  - Models:
      - models.md
      - counts.md
      - Brownian noise: brownian.md
      - diffusions.md
      - equivalence.md
      - Embedding: embedding.md
  - Fitting:
      - order.md
      - Constraints: constraints.md
      - Standard errors: uncertainty.md
      - Diagnostics: diagnostics.md
      - troubleshooting.md
      - online.md
      - clusters.md
      - estimators.md
  - Reference:
      - command.md
      - api.md
      - files.md
      - model-files.md
      - limits.md
      - benchmarks.md
      - Formulas: formulas.md
      - papers.md
      - contributing.md
