// Draws the planes that report/heatmap.py prepares. Text only ever goes in as text nodes.
"use strict";
const maps = JSON.parse(document.getElementById("maps").textContent);
const MARKS = ["within tolerance", "wrong", "depends on a stray read", "never written"];
const [RIGHT, WRONG, STRAY_READ, UNWRITTEN] = MARKS.keys();
const VALUES = [[38, 24, 95], [44, 114, 142], [64, 183, 120], [250, 232, 60]];
const ERRORS = [[252, 174, 145], [222, 45, 38], [110, 0, 13]];
// A fill and a stroke, so that the marks differ by more than colour.
const SIGNS = {
  "within tolerance": ["#dfe5ea"],
  wrong: ["rgb(222,45,38)"],
  "depends on a stray read": ["#a347ff", [0.2, 0.5, 0.8, 0.5]],
  "never written": ["#57606a", [0.2, 0.8, 0.8, 0.2]],
  "stray write": ["#f08a00", [0.2, 0.8, 0.8, 0.2], [0.2, 0.2, 0.8, 0.8]],
  "NaN or infinite": ["#000", [0.5, 0.2, 0.5, 0.8]],
};

function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const number = (word) => Number(word.replace("inf", "Infinity"));
const brief = (value) => String(Number(value.toPrecision(3)));

function shade(ramp, value, [low, high]) {
  const share = high > low ? (value - low) / (high - low) : 0.5;
  const at = Math.min(Math.max(share, 0), 1) * (ramp.length - 1);
  const below = Math.min(Math.floor(at), ramp.length - 2);
  return [`rgb(${ramp[below].map((c, i) => c + (ramp[below + 1][i] - c) * (at - below))})`];
}

function span(values) {
  const finite = values.filter(Number.isFinite);
  return finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
}

function surface(width, height) {
  const canvas = make("canvas", "");
  const scale = Math.ceil(devicePixelRatio);
  Object.assign(canvas, { width: width * scale, height: height * scale });
  canvas.style.width = `${width}px`;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  return pen;
}

function paint(pen, x, y, width, height, [fill, ...strokes]) {
  const gap = Math.min(width, height) > 7 ? 1 : 0;
  const [w, h] = [width - gap, height - gap];
  Object.assign(pen, { fillStyle: fill, strokeStyle: "#fff" });
  pen.fillRect(x, y, w, h);
  pen.beginPath();
  for (const [x0, y0, x1, y1] of strokes) {
    pen.moveTo(x + x0 * w, y + y0 * h);
    pen.lineTo(x + x1 * w, y + y1 * h);
  }
  pen.stroke();
}

function label(map, axes, index) {
  return axes.map((axis, i) => (map.axes.length ? `${map.axes[axis]}=` : "") + index[i]).join(", ");
}

// Every cell of a slice, stray writes included, with its place in the picture and in the tensor.
function cellsOf(map, slice) {
  const [got, expected] = [slice.got.split(" "), slice.expected?.split(" ")];
  const where = (y, x) => {
    const index = [];
    map.outer.forEach((axis, i) => (index[axis] = slice.at[i]));
    map.drawn.forEach((axis, i) => (index[axis] = [y, x][i + 2 - map.drawn.length]));
    return `(${label(map, [...index.keys()], index)})`;
  };
  const cells = got.map((word, i) => {
    const [position, mark] = [slice.positions?.[i] ?? i, Number(slice.marks[i])];
    const at = where(Math.floor(position / slice.width), position % slice.width);
    const want = expected ? `, expected ${expected[i]}` : "";
    const cell = { row: Math.floor(i / slice.columns), column: i % slice.columns, mark };
    Object.assign(cell, { got: number(word), expected: number(expected?.[i] ?? "nan") });
    cell.error = Math.abs(cell.got - cell.expected);
    return { ...cell, text: `${at}: got ${word}${want}; ${MARKS[mark]}` };
  });
  const strays = slice.stray.map(([row, column, y, x]) => (
    { row, column, stray: true, text: `${where(y, x)}: stray write` }
  ));
  return [...cells, ...strays];
}

function panel(title, cells, look, readout) {
  const [top, bottom] = span(cells.map((cell) => cell.row));
  const [left, right] = span(cells.map((cell) => cell.column));
  const [rows, columns] = [bottom - top + 1, right - left + 1];
  const width = Math.max(4, Math.min(28, Math.floor(340 / columns)));
  const height = Math.min(Math.max(width, Math.floor(28 / rows)), Math.max(5, Math.floor(340 / rows)));
  const pen = surface(columns * width, rows * height);
  for (const cell of cells) {
    const sign = look(cell);
    if (sign) paint(pen, (cell.column - left) * width, (cell.row - top) * height, width, height, sign);
  }
  pen.canvas.addEventListener("pointermove", (event) => {
    const column = left + Math.floor((event.offsetX / pen.canvas.clientWidth) * columns);
    const row = top + Math.floor((event.offsetY / pen.canvas.clientHeight) * rows);
    readout.textContent = cells.find((c) => c.row === row && c.column === column)?.text ?? "";
  });
  return make("figure", "", make("figcaption", "", title), pen.canvas);
}

function panels(map, slice, readout) {
  const cells = cellsOf(map, slice);
  const values = span(cells.map((cell) => (slice.expected ? cell.expected : cell.got)));
  const worst = span(cells.map((cell) => (cell.mark === WRONG ? cell.error : NaN)))[1];
  const value = (v) => (Number.isFinite(v) ? shade(VALUES, v, values) : SIGNS["NaN or infinite"]);
  const marked = (cell) =>
    cell.stray ? SIGNS["stray write"] : cell.mark > WRONG && SIGNS[MARKS[cell.mark]];
  const error = (cell) =>
    cell.mark === RIGHT ? SIGNS[MARKS[RIGHT]]
    : Number.isFinite(cell.error) ? shade(ERRORS, cell.error, [0, worst]) : SIGNS.wrong;
  const range = `${brief(values[0])} to ${brief(values[1])}`;
  const looks = [
    [`expected, ${range}`, (cell) => !cell.stray && value(cell.expected)],
    ["got", (cell) => marked(cell) || value(cell.got)],
    [worst ? `error, up to ${brief(worst)}` : "error", (cell) => marked(cell) || error(cell)],
  ];
  return looks.slice(slice.expected ? 0 : 1).map(([title, look]) => panel(title, cells, look, readout));
}

function caption(map) {
  const name = (axis) => map.axes[axis] ?? `axis ${axis}`;
  const [across, down] = [...map.drawn].reverse().map(name);
  const [rows, columns] = map.slices[0].step;
  return [
    `${map.dtype} [${map.shape.join(", ")}]`,
    across && `${across} across${down ? `, ${down} down` : ""}`,
    rows * columns > 1 && `each cell is the worst of ${rows} by ${columns} elements`,
    map.total > map.slices.length &&
      `${map.slices.length} of ${map.total} slices, of which ${map.affected} have faults`,
    map.strayElsewhere && `${map.strayElsewhere} stray writes lie outside these slices`,
  ].filter(Boolean).join("; ");
}

function legend() {
  return make("div", "legend quiet", ...Object.entries(SIGNS).map(([name, sign]) => {
    const pen = surface(14, 14);
    paint(pen, 0, 0, 14, 14, sign);
    return make("span", "", pen.canvas, name);
  }));
}

function drawing(map) {
  const [holder, readout] = [make("div", "panels"), make("p", "readout", "Point at a cell for its values.")];
  const faults = map.slices.map((slice) => slice.faults + slice.stray.length);
  const buttons = map.slices.map((slice, i) => {
    const count = make("span", faults[i] ? "fail" : "pass", faults[i] ? `${faults[i]} bad` : "ok");
    const button = make("button", "", `${label(map, map.outer, slice.at)}: `, count);
    button.addEventListener("click", () => show(i));
    return button;
  });
  function show(chosen) {
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
    holder.replaceChildren(...panels(map, map.slices[chosen], readout));
  }
  show(faults.indexOf(Math.max(...faults)));
  const title = make("p", "", make("b", "", map.name), " ", make("span", "quiet", caption(map)));
  const choice = make("div", "slices", ...(map.total > 1 ? buttons : []));
  return make("div", "map", title, choice, holder, readout, legend());
}

// Once, when a variant is first opened.
function drawMaps(variant) {
  if (!variant.open || !maps[variant.id]) return;
  variant.append(...maps[variant.id].map(drawing));
  delete maps[variant.id];
}
