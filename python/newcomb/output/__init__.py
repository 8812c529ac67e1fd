"""From plain records to tables, plots, pages and files."""
