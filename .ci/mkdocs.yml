# The manual as a site: mkdocs build -f .ci/mkdocs.yml -d FOLDER
site_name: mdpc
docs_dir: ../docs
exclude_docs: "*.py"
theme: readthedocs
plugins: [search, mdpc]
strict: true
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Begin:
      - tutorial.md
      - gallery.md
  - Guides:
      - decisions.md
      - data.md
      - real.md
      - large.md
      - textbook.md
      - approximation.md
      - own-learner.md
  - Reference:
      - language.md
      - commands.md
      - python.md
      - sweeps.md
      - learning.md
      - drawing.md
      - formats.md
      - prism.md
      - editors.md
      - limits.md
  - How it works:
      - guarantees.md
      - figures.md
      - architecture.md
