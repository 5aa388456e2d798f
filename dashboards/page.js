"use strict";

const narrow = matchMedia("(max-width: 480px)");
const dark = matchMedia("(prefers-color-scheme: dark)");
const config = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
};

async function draw(element) {
  const { data, layout } = JSON.parse(element.dataset.figure);
  layout.paper_bgcolor = layout.plot_bgcolor = getComputedStyle(element.closest("section")).backgroundColor;
  layout.font = { color: getComputedStyle(element).color };
  // A figure that is drawn again with new numbers keeps its zoom.
  layout.uirevision = layout.yaxis?.title?.text ?? "kept";
  // The element has the height, which leaves Plotly free to follow its width.
  delete layout.height;
  if (dark.matches) {
    // The pale grey of cells without a score would be the brightest thing on the page.
    const unscored = data.filter((trace) => trace.type === "heatmap" && trace.colorscale?.length === 2);
    unscored.forEach((trace) => (trace.colorscale = [[0, "#39424e"], [1, "#39424e"]]));
    layout.modebar = { bgcolor: "transparent", color: "#7d8590", activecolor: layout.font.color };
  }
  if (narrow.matches) {
    // A finger must scroll the page, and the numbers in the cells need the colour bar's room.
    layout.dragmode = false;
    layout.legend = { font: { size: 11 } };
    data.filter((trace) => trace.type === "heatmap").forEach((trace) => (trace.showscale = false));
  }
  await Plotly.react(element, data, layout, { ...config, displayModeBar: narrow.matches ? false : "hover" });
  element.dispatchEvent(new Event("drawn", { bubbles: true }));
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
document.addEventListener("change", ({ target: select }) => {
  if (!select.matches(".chooser select")) return;
  const plot = select.closest(".chooser").querySelector(".plot");
  const { figure, height } = select.selectedOptions[0].dataset;
  plot.dataset.figure = figure;
  plot.style.height = `${height}px`;
  draw(plot);
});
narrow.addEventListener("change", drawAll);
dark.addEventListener("change", drawAll);
drawAll();
