"use strict";

const narrow = matchMedia("(max-width: 480px)");
const dark = matchMedia("(prefers-color-scheme: dark)");
const config = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
};

function draw(element) {
  const { data, layout } = JSON.parse(element.dataset.figure);
  layout.paper_bgcolor = layout.plot_bgcolor = getComputedStyle(element.closest("section")).backgroundColor;
  layout.font = { color: getComputedStyle(element).color };
  // The element has the height, which leaves Plotly free to follow its width.
  delete layout.height;
  if (narrow.matches) {
    // A finger must scroll the page, and the numbers in the cells need the colour bar's room.
    layout.dragmode = false;
    layout.legend = { font: { size: 11 } };
    data.filter((trace) => trace.type === "heatmap").forEach((trace) => (trace.showscale = false));
  }
  return Plotly.react(element, data, layout, { ...config, displayModeBar: narrow.matches ? false : "hover" });
}

async function drawAll() {
  await Promise.all([...document.querySelectorAll(".plot")].map(draw));
  document.body.classList.add("drawn");
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const rows = [...body.rows].map((row) => ({ row, text: row.cells[heading.cellIndex].textContent }));
  // Blank cells go last either way.
  rows.sort((a, b) => !a.text - !b.text || sign * (a.text - b.text || a.text.localeCompare(b.text)));
  body.replaceChildren();
  for (const { row } of rows) body.append(row);
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const select of document.querySelectorAll(".chooser select")) {
  select.addEventListener("change", () => {
    const plot = select.closest(".chooser").querySelector(".plot");
    const { figure, height } = select.selectedOptions[0].dataset;
    plot.dataset.figure = figure;
    plot.style.height = `${height}px`;
    draw(plot);
  });
}
narrow.addEventListener("change", drawAll);
dark.addEventListener("change", drawAll);
drawAll();
