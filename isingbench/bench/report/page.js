"use strict";

// The number that a cell starts with, with times in seconds. NaN for an empty cell.
function numberIn(text) {
  if (text.startsWith("∞")) return Infinity;
  const value = parseFloat(text.replaceAll(",", ""));
  return /^\S*ms/.test(text) ? value / 1000 : value;
}

function sortBy(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = header.closest("table").tBodies[0];
  const textOf = (row) => row.cells[header.cellIndex].textContent;
  const byText = (a, b) => sign * a.localeCompare(b, "en", { numeric: true });
  const byNumber = (a, b) => {
    const [x, y] = [numberIn(a), numberIn(b)];
    // Empty cells go last in either direction.
    return Number.isNaN(x) - Number.isNaN(y) || sign * ((x > y) - (x < y));
  };
  const compare = header.classList.contains("number") ? byNumber : byText;
  body.append(...[...body.rows].sort((a, b) => compare(textOf(a), textOf(b))));
}

for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => sortBy(header));
}

document.getElementById("filter")?.addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const article of document.querySelectorAll("#leaderboards article")) {
    const heading = article.querySelector("hgroup").textContent.toLowerCase();
    article.hidden = !words.every((word) => heading.includes(word));
  }
});
