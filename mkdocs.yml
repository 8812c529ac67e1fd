site_name: newcomb
site_description: Tell a customs office whom to audit, and why
# The built site then also opens from a folder, with no server.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - tutorial.md
  - Guides: [analyst.md, auditor.md, statistician.md, integrator.md, extending.md]
  - Reference: [glossary.md, input.md, results.md, tests.md, laws.md, commands.md, api.md]
  - Background: [methods.md, validation.md, performance.md, architecture.md, changelog.md]
