// Scales two runs' layout to the view, and paints it. Every style is an attribute, so that the picture
// can be saved as it is.

const INK = "currentColor";
const GAP = 28;
const HEADING_HEIGHT = 34;
const AXIS_HEIGHT = 48;
const FONT = { family: "system-ui, sans-serif", size: 13 };
/** In a narrower picture, one run goes above the other. */
const LEAST_WIDTH_FOR_TWO = 720;

const ruler = Object.assign(document.createElement("canvas").getContext("2d"), {
  font: `${FONT.size}px ${FONT.family}`,
});
const widthOf = (words) => ruler.measureText(words).width;
const label = (x, y, words, more = {}) =>
  shape("text", { x, y, fill: INK, "dominant-baseline": "middle", ...more }, words);

/** Where the panels go: two, or one if both pickers name the same run. The lanes of one lie in its `left`, `top`, `width` and `height`. */
function layOut(pair, width) {
  const { lanes: names, pitch } = pair.frame;
  const nameRoom = Math.max(...names.map(widthOf)) + 12;
  const runs = pair.runs.slice(0, pair.runs[0].name === pair.runs[1].name ? 1 : 2);
  const [isStacked, height] = [width < LEAST_WIDTH_FOR_TWO || runs.length === 1, names.length * pitch];
  const panelWidth = isStacked ? width : (width - GAP) / 2;
  return runs.map((run, side) => {
    const edge = isStacked ? 0 : side * (panelWidth + GAP);
    const top = HEADING_HEIGHT + (isStacked ? side * (HEADING_HEIGHT + height + AXIS_HEIGHT) : 0);
    return { run, side, edge, left: edge + nameRoom, top, width: panelWidth - nameRoom, height, pitch };
  });
}

/** `view` has the `clock`, and the `start` and `span` in view, measured from each run's `origins`. */
function place(panel, view, event) {
  const share = (event[view.clock] - view.origins[panel.side] - view.start) / view.span;
  return [share * panel.width, (event.row + 0.5) * panel.pitch];
}

function arrow([x0, y0], [x1, y1], { id, colour, opacity, width }, gap) {
  const length = Math.hypot(x1 - x0, y1 - y0) || 1;
  const [dx, dy] = [(x1 - x0) / length, (y1 - y0) / length];
  const head = Math.min(4 + 2.2 * width, 2.6 * gap);
  const back = (by, aside = 0) => `${(x1 - by * dx + aside * dy).toFixed(1)},${(y1 - by * dy - aside * dx).toFixed(1)}`;
  const line = { d: `M${back(length - gap)}L${back(gap + head)}`, stroke: colour, "stroke-width": width };
  const tip = `${back(gap)} ${back(gap + head, 0.42 * head)} ${back(gap + head, -0.42 * head)}`;
  const parts = [
    shape("path", id === "rival" ? { ...line, "stroke-dasharray": "5 4" } : line),
    shape("polygon", { points: tip, fill: colour }),
  ];
  return shape("g", { opacity }, ...parts);
}

const glyphOf = (event) => (event.isBlocked ? "blocked" : event.kind);

function mark(kind, [x, y], scale = 1) {
  const glyph = byId("glyphs").content.firstElementChild.children[DATA.style.glyphs.indexOf(kind)].cloneNode();
  glyph.setAttribute("transform", `translate(${x.toFixed(1)} ${y.toFixed(1)}) scale(${scale.toFixed(2)})`);
  glyph.setAttribute("class", kind);
  return glyph;
}

const band = (x, y, width, fill, opacity, height = 16) =>
  shape("rect", { x, y: y - height / 2, width, height, fill, opacity });
const shade = (x, y, width) => band(x, y, width, DATA.style.shade.colour, DATA.style.shade.opacity);
const callBar = (x, y, width) => band(x, y, width, INK, 0.2, 7);

function drawLanes(pair, panel, view) {
  return panel.run.lanes.flatMap((events, row) => {
    const y = (row + 0.5) * panel.pitch;
    const clamp = (x) => Math.max(0, Math.min(panel.width, x));
    const ends = [events[0], events.at(-1)].map((event) => (event ? clamp(place(panel, view, event)[0]) : 0));
    const shapes = [
      band(0, y, panel.width, INK, 0.07, 1.5),
      band(ends[0], y, Math.max(0, ends[1] - ends[0]), INK, 0.2, 1.5),
    ];
    if (pair.forks[row] !== null) {
      const from = events[pair.forks[row]] ? clamp(place(panel, view, events[pair.forks[row]])[0] - 10) : ends[1];
      shapes.unshift(shade(from, y, panel.width - from));
    }
    const calls = events.filter((it) => view.clock === "wall" && it.length && it.entry !== events[it.index - 1]?.entry);
    for (const event of calls) {
      const [from, to] = [event.entry, event.entry + event.length].map((wall) =>
        clamp(place(panel, view, { wall, row })[0]),
      );
      if (to - from > 1) shapes.push(callBar(from, y, to - from));
    }
    return shapes;
  });
}

function drawMessages(panel, view, size) {
  const { events, onTop } = panel.run;
  return [...events.filter((it) => it.pen && !onTop.includes(it)), ...onTop].flatMap((event) => {
    const [here, { far }, { pen }] = [place(panel, view, event), event.message, event];
    const stub = (direction) => [here[0] + direction * 3 * size, here[1] - Math.min(18, 0.62 * panel.pitch)];
    const [from, to] = event.kind === "send" ? [here, far ? place(panel, view, far) : stub(1)] : [stub(-1), here];
    if (Math.max(from[0], to[0]) < 0 || Math.min(from[0], to[0]) > panel.width) return [];
    const isPassing = !onTop.includes(event) && (from[0] < 0 || to[0] > panel.width);
    return arrow(from, to, isPassing ? { ...pen, opacity: DATA.style.passing * pen.opacity } : pen, size + 1);
  });
}

function drawAxis(pair, panel, view) {
  const start = view.origins[panel.side] + view.start;
  const least = Math.max(1, (view.span * (view.clock === "wall" ? 80 : 50)) / panel.width);
  const power = 10 ** Math.floor(Math.log10(least));
  const every = [1, 2, 5, 10].map((it) => it * power).find((it) => it >= least);
  const [size, unit] = every >= 1e8 ? [1e9, "s"] : every >= 1e5 ? [1e6, "ms"] : [1e3, "µs"];
  const [shapes, bottom] = [[], panel.top + panel.height];
  for (let time = Math.max(0, Math.ceil(start / every) * every); time <= start + view.span; time += every) {
    const x = panel.left + ((time - start) / view.span) * panel.width;
    shapes.push(band(x - 0.5, panel.top + panel.height / 2, 1, INK, 0.06, panel.height));
    const words = String(view.clock === "wall" ? Number((time / size).toFixed(4)) : time);
    const fits = x + widthOf(words) / 2 < panel.left + panel.width;
    if (fits) shapes.push(label(x, bottom + 11, words, { "text-anchor": "middle", opacity: 0.7, "font-size": 12 }));
  }
  const name =
    view.clock === "wall" ? `wall time (${unit})` : `logical time${pair.isWhole ? "" : " within the window"}`;
  return [...shapes, label(panel.left + panel.width / 2, bottom + 30, name, { "text-anchor": "middle", opacity: 0.7 })];
}

function drawPanel(pair, panel, view) {
  const isInView = (event) => Math.abs(place(panel, view, event)[0] - panel.width / 2) <= panel.width / 2;
  const events = panel.run.events.filter(isInView);
  const crowd = Math.max(1, ...panel.run.lanes.map((lane) => lane.filter(isInView).length));
  const size = Math.max(1.3, Math.min(4, panel.width / crowd / 3));
  const marks = events.map((event) => mark(glyphOf(event), place(panel, view, event), event.isBlocked ? 1 : size / 4));
  const focus = panel.run.lanes[pair.focus[0]][pair.focus[1]];
  if (focus && pair.reason !== "start") marks.push(mark("ring", place(panel, view, focus)));
  const name = (words, row) =>
    label(panel.left - 8, panel.top + (row + 0.5) * panel.pitch, words, { "text-anchor": "end" });
  const aside = shape(
    "tspan",
    { "font-weight": 400, "font-size": 13, opacity: 0.7, dx: 8 },
    panel.run.isComplete ? `pattern ${panel.run.pattern}` : "cut short",
  );
  const heading = label(panel.edge, panel.top - 18, panel.run.name, { "font-weight": 700, "font-size": 15 });
  heading.append(aside);
  const lanes = { class: "lanes", x: panel.left, y: panel.top, width: panel.width, height: panel.height };
  const content = [...drawLanes(pair, panel, view), ...drawMessages(panel, view, size), ...marks];
  return shape(
    "g",
    {},
    heading,
    ...pair.frame.lanes.map(name),
    ...drawAxis(pair, panel, view),
    shape("svg", lanes, ...content),
  );
}

/** Only what the picture can show. Gives the shapes and their lower edge. */
function drawLegend(pair, view, width, top) {
  const has = (test) => pair.runs.some((run) => run.events.some(test));
  const ofKind = (kind) => has((it) => glyphOf(it) === kind) && [kind, (x, y) => mark(kind, [x + 18, y])];
  const ofPen = (pen) => has((it) => it.pen === pen) && [pen.name, (x, y) => arrow([x - 5, y], [x + 29, y], pen, 4)];
  const entries = [
    ...["send", "receive", "collective", "access", "blocked"].map(ofKind),
    ...DATA.style.pens.map(ofPen),
    pair.forks.some((fork) => fork !== null) && [DATA.style.shade.name, (x, y) => shade(x, y, 24)],
    view.clock === "wall" && ["inside a call", (x, y) => callBar(x, y, 24)],
  ];
  let [x, y] = [0, top];
  const shapes = entries.filter(Boolean).flatMap(([words, sample]) => {
    const room = 46 + widthOf(words);
    [x, y] = x + room > width ? [room, y + 22] : [x + room, y];
    return [sample(x - room, y), label(x - room + 30, y, words, { opacity: 0.8 })];
  });
  return [shapes, y + 14];
}

function drawPicture(picture, pair, panels, view, width) {
  const [legend, height] = drawLegend(pair, view, width, panels.at(-1).top + panels[0].height + AXIS_HEIGHT + 12);
  const attributes = {
    width,
    height,
    viewBox: `0 0 ${width} ${height}`,
    "font-family": FONT.family,
    "font-size": FONT.size,
  };
  Object.entries(attributes).forEach(([name, value]) => picture.setAttribute(name, value));
  picture.replaceChildren(...panels.map((panel) => drawPanel(pair, panel, view)), ...legend);
}
