const words = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const numeric = !heading.classList.contains("text");
  const rows = Array.from(body.rows, (row) => {
    const text = row.cells[heading.cellIndex].textContent;
    const number = numeric ? parseFloat(text.replaceAll(",", "").replace("−", "-")) : NaN;
    return { row, text, number };
  });
  rows.sort(
    (a, b) => !a.text - !b.text || sign * (a.number - b.number || words.compare(a.text, b.text)),
  );
  body.append(...rows.map((entry) => entry.row));
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
