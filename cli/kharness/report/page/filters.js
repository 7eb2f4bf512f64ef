// The filters, and links from the table to a failure.
const form = document.getElementById("filters");
const variants = [...document.querySelectorAll(".variant")];
const rows = [...document.querySelectorAll("tbody tr")];
// Read before any heat map adds its words. A row matches whatever its explanation does.
const texts = new Map(variants.map((node) => [node, node.textContent.toLowerCase()]));
for (const row of rows) {
  const explanation = texts.get(document.getElementById(row.dataset.anchor));
  texts.set(row, explanation ?? [...row.cells].map((c) => c.textContent).join(" ").toLowerCase());
}

function applyFilters() {
  const chosen = new FormData(form);
  const words = chosen.get("text").toLowerCase().split(/\s+/);
  for (const [node, text] of texts) {
    node.hidden = !(
      chosen.getAll("status").includes(node.dataset.status) &&
      ["", node.dataset.case].includes(chosen.get("case")) &&
      ["", ...node.dataset.kinds.split(" ")].includes(chosen.get("kind")) &&
      words.every((word) => text.includes(word))
    );
  }
  for (const holder of document.querySelectorAll(".group, .more")) {
    holder.hidden = !holder.querySelector(".variant:not([hidden])");
  }
  for (const more of document.querySelectorAll(".more")) {
    const count = more.querySelectorAll(".variant:not([hidden])").length;
    more.firstElementChild.textContent = `${count} more`;
    more.open ||= more.previousElementSibling.hidden && count > 0;
  }
  const heading = document.getElementById("failures");
  if (heading) heading.hidden = variants.every((node) => node.hidden);
  form.elements.shown.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
}

function reveal(id) {
  const target = document.getElementById(id);
  for (let node = target; node; node = node.parentElement.closest("details")) node.open = true;
  target?.scrollIntoView();
}

form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
for (const link of document.querySelectorAll("tbody a")) {
  link.addEventListener("click", () => reveal(link.hash.slice(1)));
}
for (const variant of variants) {
  variant.addEventListener("toggle", () => drawMaps(variant));
  drawMaps(variant);
}
applyFilters();
reveal(location.hash.slice(1));
