document.addEventListener("click", (event) => {
  const heading = event.target.closest("table.sortable th");
  if (!heading) return;
  const body = heading.closest("table").tBodies[0];
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  const numeric = heading.classList.contains("number");
  const key = (row) => {
    const cell = row.cells[heading.cellIndex];
    return numeric ? cell.dataset.key : cell.textContent.trim();
  };
  const compare = (a, b) => (numeric ? a - b : a.localeCompare(b));
  // Empty cells stay last in either direction.
  const order = (a, b) => !key(a) - !key(b) || direction * compare(key(a) ?? "", key(b) ?? "");
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = direction === 1 ? "ascending" : "descending";
  body.append(...[...body.rows].sort(order));
});
